"""The numbers behind the collector's decisions. Unless its name or note says otherwise, each is a share of the budget.

They were chosen on recorded runs; docs/benchmarks.md says how.
"""

# Admission
PAGE_ABOVE = 0.42  # a step's results above this are paged. It is a third, plus the estimate's excess
PAGE_FILE_ABOVE = 0.6  # the same for a file, which the agent may have to edit
PAGE = 0.3  # what the pages then take

# What a collection keeps
WORKING = 0.48  # the newest three steps stay verbatim, up to this
HOT = 0.06  # and further recent steps, up to this
HOT_IF_LARGE = 0.12  # plus this much of the budget past its first 16k
DIALOGUE = 0.1  # older user messages, with the answers before them
DIALOGUE_TOKENS = 3500  # or this many tokens, if that is more
VOUCHED = 0.25  # what Jev wants kept verbatim
WARM = 0.04  # steps with digests in place
WARM_IF_SMALL = 0.09  # or this, up to WARM_TOKENS, so that a small budget has room for one
WARM_TOKENS = 400
DIGEST = 0.06  # one digest
DIGEST_OF_ORIGINAL = 0.5  # and at most this share of its original
LEDGER = 0.5  # all the ledger's pages
LEDGER_MERGED = 0.85  # the share of that which a merged ledger may fill
ERRORS_OF_LEDGER = 0.45  # the most of a page that errors take
USER = 0.03  # folded user messages that a page quotes whole
USER_TOKENS = 800  # or this many tokens, if that is more
USER_OF_LEDGER = 0.4  # and at most this share of the page
RECALLED = 0.06  # passages recalled for a user's question
HEADROOM = 0.2  # left free, so that the next call need not collect again
ROOM_AFTER_MINOR = 0.12  # a minor collection that leaves less becomes a major one

# The schedule
QUIET = 0.25  # nothing is collected under this share of the room that the fixed part leaves
MIN_FREED = 0.1  # of the prompt
PATIENCE = 1.8  # rent over rewrite. Above 1, since a run may end before a collection has paid
AT_TURN_START = 0.85  # less patience when the user has just spoken
TEXT_REMAINS = 0.22  # forecast: the share of folded text that the ledger keeps
DATA_REMAINS = 0.9  # of folded data, which is dense already
OLD_TASK_REMAINS = 0.3  # and of either, once its task is over
PAGE_LIFE_STEPS = 250  # after which little is left of a page
PAGE_FRAME_TOKENS = 200  # a page's head, and the call that carries it

# The task
NUDGE = 0.3  # a user message under this share of the longest recent one sets no new task
STEPS_BEFORE_TASK = 5  # so many may stay verbatim, since a follow-up looks like a new task
EARLIER_TASK_STEPS = 20  # past this age, an earlier task's step is told by its call alone
TASK_FOCUS = 0.9  # the weight of the task's words
STEP_FOCUS = 0.7  # of the newest step's
USED_STEPS = 40  # how far back the agent's own values count as in use
HALF_WEIGHT_AGE = 25  # in steps
RANKED_STEPS = 120  # open steps beyond this many are folded unranked

# Automatic recall
QUESTION_MATCH = 0.6  # the share of a question's weight that a passage must hold
STATEMENT_MATCH = 0.95  # the same for a message that asks nothing
ABSENT_WORD = 0.25  # the weight of a word that occurs nowhere, against the rarest that does
NEAR_BEST = 0.8  # other passages must score this share of the best
