"""What a model's cosines are worth. Each model has a scale of its own, and cannot read every language.

Both are found by embedding a few fixed sentences, so no threshold elsewhere is tied to one model.
"""

from functools import lru_cache

import numpy as np

from afterword.text.languages import ENGLISH, OTHER, language, unmarked_words
from afterword.vectors import OnnxEmbedder
from afterword.vectors.inputs import Floats

# On the common scale, these are the mean cosines of a question with another's note, and with its own.
UNRELATED, RELATED = 0.018, 0.455
_UNDERSTOOD = 0.28  # of the way from unrelated to identical. English-only models reach half of that
_PAIRS = (
    ("which port does the server listen on?", "The API listens on port 4000 in development."),
    ("how do I run the tests", "Tests are run with pytest from the repository's root."),
    ("the login page keeps logging me out", "Login sessions expire after ten minutes."),
    ("add a column to the orders table", "A change to a database table needs a migration file."),
    ("images load slowly on phones", "Images are resized for mobile and cached by the CDN."),
    ("why did the release fail?", "The release job fails without a signed tag."),
)
# One sentence, in words that these languages do not share with English.
_SENTENCES = {
    ENGLISH: "The old woman bought bread and cheese for her children.",
    "es": "La anciana compró pan y queso para sus hijos.",
    "pt": "A velha comprou pão e queijo para os seus filhos.",
    "fr": "La vieille femme a acheté du pain et du fromage pour ses enfants.",
    "de": "Die alte Frau kaufte Brot und Käse für ihre Kinder.",
    "it": "La vecchia ha comprato pane e formaggio per i suoi figli.",
    "nl": "De oude vrouw kocht brood en kaas voor haar kinderen.",
    OTHER: "Staruszka kupiła chleb i ser dla swoich dzieci.",
    "ru": "Старушка купила хлеб и сыр для своих детей.",
    "zh": "老妇人给她的孩子们买了面包和奶酪。",
    "ja": "老婦人は子供たちのためにパンとチーズを買った。",
    "ko": "할머니는 아이들을 위해 빵과 치즈를 샀다.",
    "hi": "बूढ़ी औरत ने अपने बच्चों के लिए रोटी और पनीर खरीदा।",
    "ar": "اشترت العجوز خبزا وجبنا لأطفالها.",
    "el": "Η γριά αγόρασε ψωμί και τυρί για τα παιδιά της.",
    "th": "หญิงชราซื้อขนมปังและเนยแข็งให้ลูกๆ ของเธอ",
}


def on_common_scale(model: OnnxEmbedder, cosines: Floats) -> Floats:
    unrelated, related = _scale(model)
    return np.float32(UNRELATED) + (cosines - unrelated) * np.float32((RELATED - UNRELATED) / (related - unrelated))


@lru_cache(maxsize=4096)
def reads(model: OnnxEmbedder, text: str) -> bool:
    """Return whether a model understands the language that a text is in."""
    spoken = language(text)
    if spoken == ENGLISH:
        words = unmarked_words(text)
        if len(words) > 2 and sum(map(model.knows, words)) <= len(words) / 2:
            spoken = OTHER
    return _reads_language(model, spoken)


@lru_cache(maxsize=64)
def _reads_language(model: OnnxEmbedder, spoken: str) -> bool:
    """Return whether it finds a sentence in this language clearly nearer to the English than an unrelated one is."""
    if spoken == ENGLISH:
        return True
    english, other = model.embed([_SENTENCES[ENGLISH], _SENTENCES[spoken]])
    unrelated, _ = _scale(model)
    return (float(english @ other) - unrelated) / (1 - unrelated) >= _UNDERSTOOD


@lru_cache(maxsize=2)
def _scale(model: OnnxEmbedder) -> tuple[float, float]:
    questions, notes = zip(*_PAIRS, strict=True)
    cosines = np.stack([model.embed_query(question) for question in questions]) @ model.embed(notes).T
    related, unrelated = float(np.diag(cosines).mean()), float(cosines[~np.eye(len(_PAIRS), dtype=bool)].mean())
    return unrelated, max(related, unrelated + 0.01)
