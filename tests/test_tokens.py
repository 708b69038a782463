import base64
import gzip
import json
import random
import string
import uuid
from collections import defaultdict

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from jevgc import JevGC
from jevgc_core.tokens import estimate_tokens

ALPHABETS = {
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase,
    "letters": string.ascii_letters,
    "alphanumeric": string.ascii_letters + string.digits,
    "base32": string.ascii_uppercase + "234567",
    "base36": string.ascii_lowercase + string.digits,
    "hex": "0123456789abcdef",
    "HEX": "0123456789ABCDEF",
    "digits": string.digits,
    "DNA": "ACGT",
    "dna": "acgt",
    "RNA": "ACGU",
    "protein": "AAACDDEEEFGGGHIIKKLLLLMNPPQRRSSSTTVVWY",
    "punctuation": string.punctuation,
    "printable": string.printable,
    "blanks": " \t\n",
    "grid": "#. ",
}
RANGES = {
    "control": (0, 0x20),
    "Latin-1": (0xA0, 0x180),
    "combining": (0x300, 0x370),
    "syllabics": (0x1400, 0x1680),
    "arrows and maths": (0x2190, 0x2300),
    "box drawing": (0x2500, 0x2600),
    "dingbats": (0x2600, 0x27C0),
    "braille": (0x2800, 0x2900),
    "kana": (0x3041, 0x3100),
    "Han": (0x4E00, 0xA000),
    "Han A": (0x3400, 0x4DC0),
    "Han B": (0x20000, 0x2A6E0),
    "Hangul": (0xAC00, 0xD7A4),
    "maths letters": (0x1D400, 0x1D800),
    "emoji": (0x1F300, 0x1F700),
    "new emoji": (0x1F900, 0x1FB00),
}
PROSE = {
    "English": "The farmers left early for the market, because heavy rain had washed away the bridge to the village.",
    "Finnish": "Viljelijät lähtivät aikaisin torille, koska rankkasade oli vienyt mukanaan kylän vanhan sillan.",
    "Polish": "Rolnicy wyruszyli wcześnie na targ, ponieważ ulewny deszcz zerwał most w pobliżu ich wsi.",
    "German": "Die Bauern brachen früh zum Wochenmarkt auf, weil der Starkregen die Dorfbrücke weggerissen hatte.",
    "Italian": "I contadini partirono presto per il mercato, perché la pioggia aveva travolto il ponte del villaggio.",
    "Latin": "Agricolae mane ad forum profecti sunt, quod imber vehemens pontem prope vicum eorum abstulerat.",
    "Vietnamese": "Những người nông dân đi chợ từ sớm vì trận mưa lớn đã cuốn trôi cây cầu gần làng của họ.",
    "Turkish": "Çiftçiler pazara erkenden gittiler, çünkü şiddetli yağmur köylerinin yakınındaki köprüyü yıkmıştı.",
    "Welsh": "Gadawodd y ffermwyr yn gynnar am y farchnad, oherwydd bod glaw trwm wedi chwalu'r bont ger eu pentref.",
    "Swahili": "Wakulima waliondoka mapema kwenda sokoni, kwa sababu mvua kubwa ilikuwa imebomoa daraja la kijiji.",
    "Zulu": "Abalimi basuka ekuseni beya emakethe, ngoba imvula enkulu yayikhukhule ibhuloho eliseduze nomuzi wabo.",
    "Yoruba": "Àwọn àgbẹ̀ tètè lọ sí ọjà, nítorí pé òjò ńlá ti gbé afárá tó wà nítòsí abúlé wọn lọ.",
    "Russian": "Крестьяне рано уехали на рынок, потому что сильный дождь смыл мост возле их деревни.",
    "Ukrainian": "Селяни рано поїхали на ярмарок, бо сильна злива змила міст біля їхнього села.",
    "Greek": "Οι αγρότες έφυγαν νωρίς για την αγορά, επειδή η δυνατή βροχή παρέσυρε τη γέφυρα του χωριού τους.",
    "Ancient Greek": "Οἱ γεωργοὶ πρῲ εἰς τὴν ἀγορὰν ἀπῆλθον, ὅτι ὁ ὄμβρος τὴν γέφυραν διέφθειρεν.",
    "Arabic": "غادر المزارعون مبكرا إلى السوق، لأن الأمطار الغزيرة جرفت الجسر القريب من قريتهم.",
    "Arabic with vowels": "ذَهَبَ الْفَلَّاحُونَ إِلَى السُّوقِ مُبَكِّرِينَ لِأَنَّ الْمَطَرَ هَدَمَ الْجِسْرَ.",
    "Hebrew": "האיכרים יצאו מוקדם לשוק, כי הגשם הכבד סחף את הגשר שליד הכפר שלהם.",
    "Hindi": "किसान जल्दी बाज़ार के लिए निकले, क्योंकि भारी बारिश में गाँव के पास का पुल बह गया था।",
    "Bengali": "কৃষকেরা ভোরে বাজারে রওনা হলেন, কারণ প্রবল বৃষ্টিতে গ্রামের সেতুটি ভেসে গিয়েছিল।",
    "Tamil": "கனமழையில் கிராமத்துப் பாலம் அடித்துச் செல்லப்பட்டதால் விவசாயிகள் சீக்கிரமே சந்தைக்குப் புறப்பட்டனர்.",
    "Thai": "ชาวนาออกไปตลาดแต่เช้า เพราะฝนที่ตกหนักได้พัดสะพานใกล้หมู่บ้านของพวกเขาไป",
    "Lao": "ຊາວນາອອກໄປຕະຫຼາດແຕ່ເຊົ້າ ເພາະຝົນຕົກໜັກໄດ້ພັດຂົວໃກ້ບ້ານໄປ",
    "Khmer": "កសិករបានចេញទៅផ្សារពីព្រលឹម ព្រោះភ្លៀងខ្លាំងបានបំផ្លាញស្ពាននៅជិតភូមិ។",
    "Burmese": "မိုးသည်းထန်စွာရွာ၍ ရွာအနီးရှိ တံတားပျက်သွားသောကြောင့် လယ်သမားများ ဈေးသို့ စောစောသွားကြသည်။",
    "Amharic": "ከባድ ዝናብ በመንደራቸው አጠገብ ያለውን ድልድይ ስለወሰደው ገበሬዎቹ በጠዋት ወደ ገበያ ሄዱ።",
    "Georgian": "გლეხები ადრე წავიდნენ ბაზარში, რადგან ძლიერმა წვიმამ სოფლის ხიდი წაიღო.",
    "Armenian": "Գյուղացիները վաղ մեկնեցին շուկա, քանի որ հորդառատ անձրևը քշել էր գյուղի կամուրջը։",
    "Tibetan": "ཆར་པ་ཆེན་པོས་ཟམ་པ་བཤིགས་པས་ཞིང་པ་ཚོ་སྔ་པོ་ནས་ཁྲོམ་ལ་ཕྱིན་སོང་།",
    "Chinese": "农民们一大早就去赶集，因为暴雨冲垮了村子附近的那座桥。",
    "Traditional Chinese": "農夫們一大早就去趕集，因為豪雨沖垮了村莊附近的那座橋。",
    "Classical Chinese": "霖雨既降，溪漲梁圮，農夫夙興，負耒荷蓑，迂道而趨墟。",
    "Japanese": "大雨で村の近くの橋が流されたため、農家の人たちは朝早く市場へ出かけた。",
    "Korean": "폭우로 마을 근처의 다리가 떠내려갔기 때문에 농부들은 아침 일찍 장터로 떠났다.",
    "emoji": "Done ✅ 👩‍👩‍👧‍👦 🇫🇮 🏳️‍🌈 👍🏽 1️⃣ ⚠️ 🫠",
    "maths": "∀ε>0 ∃δ: |x−a|<δ ⇒ ‖f(x)−f(a)‖≤ε, ∑ᵢ αᵢ² ≈ ∫₀^∞ ℝ ⊗ 𝔽",
}
RARE_WORDS = {
    "drugs": "apixaban levetiracetam pembrolizumab tacrolimus ondansetron empagliflozin vancomycin quetiapine "
    "rosuvastatin hydroxychloroquine sacubitril tamsulosin lamotrigine ustekinumab meropenem clopidogrel",
    "chemicals": "tetrahydrofuran dimethylformamide anthraquinone phenolphthalein cyclohexanone triethanolamine "
    "naphthalene benzotriazole acetophenone pentaerythritol isothiocyanate glutaraldehyde piperidine furfural",
    "taxa": "Quercus robur Amanita muscaria Turdus merula Salmo trutta Bombus terrestris Ornithorhynchus anatinus "
    "Taraxacum officinale Lumbricus rubellus Erithacus rubecula Pseudotsuga menziesii Vespa crabro",
    "surnames": "Featherstonhaugh Okonkwo Venkataraman Szczepanski Papadopoulos Haverkamp Rautenbach Etxeberria "
    "Tsvetkova Nakagawa Cholmondeley Abdurrahman Lindqvist Mbatha Castellaneta Wijesinghe",
    "brands": "Zentavia Lumorix Quenterra Velmora Nuvantis Orbelia Trestana Solvanta Kerastin Brevolia Montrexa "
    "Altherion Corvessa Pintaro Desmira Fenolite",
}
SEPARATORS = (" ", "\n", "\r\n", "\t", ",", ", ", "|", " | ", '","', '", "', ";", "/", "   ", ",\n    ", "\\n")


def generated(seed):
    """Pairs of a kind and a text, for content that is no language."""
    rng = random.Random(seed)

    def word(alphabet, size):
        return "".join(rng.choices(alphabet, k=size))

    ranges = {kind: [chr(code) for code in range(*span)] for kind, span in RANGES.items()}
    for kind, alphabet in (ALPHABETS | ranges).items():
        yield kind, word(alphabet, 700)
        for size in (1, 2, 3, 4, 7, 10, 32):
            yield kind, rng.choice(SEPARATORS).join(word(alphabet, size) for _ in range(10 + 250 // size))
        yield kind, " ".join(word(alphabet, rng.randint(1, 9)) for _ in range(150))
    syllables = [start + vowel + end for start in "bcdfghklmnprstvz" for vowel in "aeiou" for end in ("", "", *"nrs")]
    for _ in range(2):
        yield "made-up words", " ".join(word(syllables, rng.randint(1, 4)) for _ in range(150))
    fields = {
        "UUIDs": lambda: str(uuid.UUID(bytes=rng.randbytes(16))),
        "base64": lambda: base64.b64encode(rng.randbytes(30)).decode(),
        "numbers": lambda: str(round(rng.uniform(-99, 999), rng.randint(0, 9))),
        "addresses": lambda: ".".join(str(byte) for byte in rng.randbytes(4)),
        "times": lambda: f"2025-{rng.randint(1, 12):02}-17T{rng.randint(0, 23):02}:41:09Z",
        "escapes": lambda: json.dumps(word(ranges["Han"], 4)) + repr(rng.randbytes(4)),
        "URLs": lambda: f"https://{word(ALPHABETS['lower'], 6)}.org/?q=%{rng.randbytes(6).hex('%').upper()}",
    }
    for kind, field in fields.items():
        for separator in rng.sample(SEPARATORS, 5):
            yield kind, separator.join(field() for _ in range(60))
    for separator in SEPARATORS:
        for kind in ("digits", *rng.sample(sorted(ALPHABETS), 3)):
            size = rng.choice((1, 1, 2, 3, 4, 5, 7))
            yield kind, separator.join(word(ALPHABETS[kind], size) for _ in range(200))
    for unit in (*string.punctuation, *string.whitespace, *"0aAxXN─█", "\r\n", " \n", " \t", "- ", ". ", "[]", "=-"):
        yield "runs", unit * rng.randint(800, 1600)


def recorded(data, folder="traces"):
    """Triples of a file's name, a run's number and a text, for everything in the recorded runs."""
    for path in sorted(data.glob(f"{folder}/*.jsonl.gz")):
        for number, line in enumerate(gzip.decompress(path.read_bytes()).splitlines()):
            for message in json.loads(line)["messages"]:
                calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
                for text in (message.get("content"), *calls):
                    if text and isinstance(text, str):
                        yield path.name.split(".")[0], number, text


@pytest.fixture
def count(data, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(data / "tokenizer"))
    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.mark.parametrize("language", PROSE)
def test_errs_high_on_prose(language, count):
    text = f"{PROSE[language]} " * 20
    assert count(text) <= estimate_tokens(text) <= 3 * count(text)


@pytest.mark.parametrize("kind", RARE_WORDS)
def test_errs_high_on_rare_words(kind, count):
    for separator in SEPARATORS:
        for case in (str.lower, str.title, str.upper):
            text = case(separator.join(RARE_WORDS[kind].split() * 5))
            assert count(text) <= estimate_tokens(text) <= 1.5 * count(text), text[:40]


def test_a_prompt_of_rare_words_stays_within_the_budget(count):
    rng, drugs = random.Random(0), RARE_WORDS["drugs"].split()
    gc, messages, sizes = JevGC(3000, "sqlite://"), [], []
    for _ in range(30):
        messages.append({"role": "user", "content": " ".join(rng.choices(drugs, k=80))})
        sizes.append(sum(count(message["content"]) for message in gc.collect(messages, "t").messages))
        messages.append({"role": "assistant", "content": "Noted."})
    assert 2000 < max(sizes) <= 3000


def test_errs_high_on_content_that_is_no_language(count):
    texts = [(kind, text) for kind, text in generated(seed=101) if count(text) >= 200]
    assert len(texts) > 300
    assert [(kind, text[:40]) for kind, text in texts if estimate_tokens(text) < count(text)] == []


def test_errs_high_on_each_recorded_run_and_stays_tight(data, count):
    estimated, true = defaultdict(int), defaultdict(int)
    for name, number, text in recorded(data):
        if number % 4 == 1:  # the prices were fitted on the even ones
            estimated[name, number] += estimate_tokens(text)
            true[name, number] += count(text)
    assert [run for run in true if estimated[run] < true[run]] == []
    assert sum(estimated.values()) <= 1.15 * sum(true.values())


def test_lines_add_up_to_about_the_whole():
    lines = json.dumps(PROSE | ALPHABETS, indent=2, ensure_ascii=False).splitlines(keepends=True)
    whole = estimate_tokens("".join(lines))
    assert whole <= sum(map(estimate_tokens, lines)) <= whole + 2 * len(lines)


@pytest.mark.parametrize("unit", [*"a7 ~\x00é汉\ud800\U0010ffff", "q7", "Zx|"], ids=ascii)
def test_long_text_is_counted_in_full(unit):
    assert estimate_tokens(unit * 400_000) == pytest.approx(10 * estimate_tokens(unit * 40_000), rel=0.02)


def test_unknown_scripts_and_lone_surrogates_cost_a_token_a_byte():
    assert estimate_tokens("ᚠᚢᚦ\ud800" * 50) >= 600


@given(st.text(st.characters(exclude_categories=())))
def test_only_empty_text_is_free(text):
    assert (estimate_tokens(text) > 0) == bool(text)
