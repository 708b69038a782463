"""What to show, and when to change it. Nothing here changes a layout or asks anyone: values in, a plan out.

Read `schedule.py`, then `plan.py`, then `worth.py`. These words come up throughout:

step      An assistant message, with its results and whatever the user says next.
fold      To take a step out of the message list.
ledger    The account of the folded steps that the model reads in their place. A step that it mentions is "told".
page      The part of the ledger for one run of folded steps.
carrier   The result, or the user's text, that a page is sent in.
host      A folded step whose call stays, so that its result can be a carrier.
detail    One thing that the ledger could say: a sentence, a call's line, or some lines of a result.
rent      What a token in the prompt costs over the coming calls.
worth     What a detail is expected to save, in multiples of its rent.
listing   The stored list of all that some steps hold, which a page names by its ref.
major     A collection that writes every page afresh. A minor one only adds pages.
"""
