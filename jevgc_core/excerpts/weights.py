"""What each piece of a text is worth to a digest. Pieces are taken in order of worth per token.

The weights were chosen on recorded runs; docs/benchmarks.md says how.
"""

# Any piece
NEW_WORD = 0.5  # each word that the text has not used before
USED_VALUE = 10.0  # a value that the agent has written itself. Any other text value is worth up to 1
DATA_VALUE = 2.5  # a value in JSON
ALIKE = 6  # past this many values of one shape, each is worth less
ALIKE_POWER = 0.5
FOCUS = 2.0  # each word shared with the focus
FREQUENT_POWER = 0.6  # less so, the more pieces hold that word
SPREAD = 0.8  # the share of a line's relevance that the next inherits
PIECE_TOKENS = 3  # added to each cost, so that scraps do not win
COST_POWER = 0.8  # under 1, so that whole statements do

# Lines
LINE = 0.1
FIRST_LINE = 1.0
LAST_LINE = 7.0
ERROR = 6.0
DEFINITION = 0.7
NUMBERED = 2.5  # more, for a definition with its line number
SEARCH_HIT = 1.5
HEADING = 1.0
ATTRIBUTES = 1.3  # a factor, on their overlap with the focus
REPEAT_POWER = 0.6

# Sentences
FIRST_SENTENCE = 1.0
CONCLUSION = 6.0
ANNOUNCEMENT = 0.2  # a factor
HALF_AT_SENTENCES = 15  # a message of this many counts half per sentence

# JSON
NAMING_KEY = 3.0
OUTCOME_KEY = 1.5
OTHER_KEY = 0.7
API_URL = 0.35  # a factor
PAGE_URL = 0.7  # a factor
WRAPPER = 0.15  # a factor, for scraps of text around the data
NESTED = 0.55  # a factor per level
HALF_AT_ROW = 25
FIRST_ROWS = 6.0  # a factor, in a long list
ANY_ROW = 0.06  # the factor that its other rows keep
NAMED_ROW = 20.0  # a factor, on the square of their relevance
SAME_RECORD = 0.6  # the share of a field's relevance that the rest of its record inherits
LONG_TEXT = 0.7  # a factor
HALF_AT_TEXT_LINE = 40

# Names from omitted lines
NAME = 30
NAME_USED = 3.0  # a factor
NAME_PATH = 0.6  # a factor
NAMES_PER_TRACEBACK = 30
NAMES_PER_TEXT = 120  # more would be a listing, not a digest
NAMES_SHARE = 0.7  # the most of a digest that they take
NAMES_SHARE_OF_PAGE = 0.25
LINES_PER_NAME = 0.7  # tokens of whole lines that go with each token of names

# The ledger, as factors
USER_SAID = 2.0
FINAL_ANSWER = 2.0
AGENT_SAID = 0.8
TEXT_RESULT = 0.55
DATA_RESULT = 0.55
STALE = 0.7
EARLIER_TASK = 0.3
JUST_NOW = 1.5  # for the newest steps, whichever task they belong to
JUST_NOW_STEPS = 5
SHORT_RESULT_TOKENS = 250  # a shorter result counts for more, a longer one for less
CALL = 2.5  # the worth of a call's line
ACTION = 12.0  # that of a call which changed something, and must not be made twice
ENTRY_TOKENS = 15  # the least that an entry takes

# What a token must buy, and how much is kept regardless
LEDGER_PRICE = 0.2
DIGEST_PRICE = 0.35
DIGEST_LEAST = 0.3
PAGE_PRICE = 0.15
DATA_PAGE_PRICE = 0.2
PAGE_LEAST = 0.55
PAGE_START = 0.15  # the share of a page that is simply the text's start
HALF_AT_TOKENS = 6000  # a piece this far down a paged text counts half
