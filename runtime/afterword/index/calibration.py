"""What a model's cosines are worth. Each model has a scale of its own, and cannot read every language.

Both are found by embedding a few fixed sentences, so no threshold elsewhere is tied to one model.
"""

import time
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from afterword.text.languages import ENGLISH, OTHER, language, unmarked_words
from afterword.vectors import OnnxEmbedder
from afterword.vectors.inputs import Floats

# On the common scale, these are the mean cosines of a question with another's note, and with its own.
UNRELATED, RELATED = 0.018, 0.455
_UNDERSTOOD = 0.28  # of the way from unrelated to identical. English-only models reach half of that
_SHORT_QUERY = 300  # characters
_TOKENS_OF_A_LONG_QUERY = 128  # twice as many take over twice as long, and find hardly more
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


class CalibratedModel(OnnxEmbedder):
    """It keeps its latest answers, which are freed with it."""

    def __init__(self, **options: Any) -> None:
        began = time.thread_time()
        super().__init__(**options, download=False)
        self.load_seconds = time.thread_time() - began
        self.reads = lru_cache(4096)(self._reads)
        self.vector_of_pending = lru_cache(512)(self.vector_of)
        self.vector_of_query = lru_cache(64)(self._vector_of_query)
        self._reads_language = cache(self._understands)

    def vector_of(self, text: str) -> Floats:
        return self.embed([text]).reshape(self.dim)

    def on_common_scale(self, cosines: Floats) -> Floats:
        unrelated, related = self._scale
        stretch = np.float32((RELATED - UNRELATED) / (related - unrelated))
        return np.float32(UNRELATED) + (cosines - unrelated) * stretch

    def _vector_of_query(self, text: str) -> Floats:
        if len(text) > _SHORT_QUERY:
            return self.embed_query(text, _TOKENS_OF_A_LONG_QUERY)
        # A new fact is first a query for its neighbours, and most models embed a query as they do a record.
        return self.vector_of_pending(text) if self._query_prefix == self._passage_prefix else self.embed_query(text)

    def _reads(self, text: str) -> bool:
        """Return whether it understands the language that a text is in."""
        spoken = language(text)
        if spoken == ENGLISH:
            words = unmarked_words(text)
            if len(words) > 2 and sum(map(self.knows, words)) <= len(words) / 2:
                spoken = OTHER
        return spoken == ENGLISH or self._reads_language(spoken)

    def _understands(self, spoken: str) -> bool:
        """Return whether it finds a sentence in this language clearly nearer to the English than an unrelated one."""
        english, other = self.embed([_SENTENCES[ENGLISH], _SENTENCES[spoken]])
        unrelated, _ = self._scale
        return (float(english @ other) - unrelated) / (1 - unrelated) >= _UNDERSTOOD

    @cached_property
    def _scale(self) -> tuple[float, float]:
        questions, notes = zip(*_PAIRS, strict=True)
        cosines = np.stack([self.embed_query(question) for question in questions]) @ self.embed(notes).T
        related, unrelated = float(np.diag(cosines).mean()), float(cosines[~np.eye(len(_PAIRS), dtype=bool)].mean())
        return unrelated, max(related, unrelated + 0.01)
