"""Which language a text is in, as far as search needs to know, and the words that say nothing about its subject."""

import re
from functools import cache, lru_cache

from afterword.text.terms import UNSPACED, terms

ENGLISH = "en"
OTHER = "other"  # in Latin letters

_SCRIPTS = {
    "ru": "\u0400-\u052f",
    "ja": "\u3040-\u30ff",
    "ko": "\uac00-\ud7af",
    "zh": "\u3400-\u4dbf\u4e00-\u9fff",
    "hi": "\u0900-\u0dff",
    "ar": "\u0590-\u06ff",
    "el": "\u0370-\u03ff",
    "th": "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff",
}
# No part of a path or a call, nor one of a list of codes such as "en, de, fr".
_PLAIN_WORD = r"(?<![\w./-])(?!\w\w,)[^\W\d_]+(?![\w/(-]|\.\w)"
_READ = 2000  # characters

# Function words and courtesies. A script's list serves every language that is written in it.
_EMPTY_WORDS = {
    "en": """a about after again all also am an and any are aren as at be because been before being both but by
        can cannot cant could couldn d did didn do does doesn doing don dont each else for from had has have
        having he her here hers him his how i if im in into is isn it its just let lets like ll m may me might
        more most much must my no nor not now of off ok okay on once only onto or other our ours out over own
        please re s same shall she should so some such t than thank thanks that thats the their theirs them then
        there these they this those through to too up us ve very was wasn we were what whats when where whether
        which while who whom whose why will with won would yeah yep yes you your yours""",
    "es": """a ahora al algo antes aquí así bien cada como con cual cuando de del desde después donde el ella en
        entre es esa ese eso esta estar este esto está están favor gracias ha hace hacer hay hola la las le lo los
        mas me mi muy nada ni no nos o otra otro para pero por porque puede puedes puedo que quiero se ser si sin
        sobre solo son su sus también te tengo tiene todo todos tu un una uno vale vamos y ya yo""",
    "pt": """a agora ao aos as até com como da das de depois do dos e ela ele em entre essa esse esta este está eu
        favor fazer foi isso isto já mais mas me meu muito na nas no nos não o obrigado os ou para pela pelo pode
        por porque qual quando que quero se sem ser seu sim sobre sua são só também tem um uma você""",
    "fr": """a ai alors au aussi aux avec bien bonjour c ce cela ces cette comme comment d dans de des du elle en
        est et faire fait il j je l la le les leur ma mais me merci moi mon n ne nous on ou oui par pas peut peux
        plus pour pourquoi qu quand que quel quelle qui sa sans se ses si son sont sur ta te ton tout tu un une
        vous y ça être""",
    "de": """aber alle als also am an auch auf aus bei bin bis bitte da danke dann das dass dem den der des die
        diese dieser doch du durch ein eine einem einen einer er es etwas für gibt gut habe haben hallo hat hier
        ich ihr im immer in ist ja jetzt kann kannst kein keine mal man mehr mein meine mich mir mit muss nach
        nein nicht noch nur oder ohne schon sehr sein sich sie sind so soll um und uns vom von vor war warum was
        welche wenn werden wie wir wird wo zu zum zur über""",
    "it": """a adesso al alla anche che chi ci ciao come con cosa da dal dei del della di dopo dove e fare gli
        grazie ha ho i il in io la le lo ma mi mio molto ne nel nella non o ora per perché più puoi quale quando
        questa questo se senza si sono su sul ti tutto un una uno è""",
    "nl": """aan al als bedankt bij dan dat de deze die dit door een en er geen graag heb heeft het hoe ik in is
        je kan kun maar me met mijn moet naar niet nog nu of om ook op over te uit van voor waar waarom wat we wel
        wordt ze zijn""",
    "ru": """а без бы был была были было быть в вам вас вот все всё вы где да давай даже для до его ее если есть
        еще ж же за здесь и из или им их к как какая какие какой когда кто ли меня мне мной может можешь можно мой
        мы на над надо нам нас наш не него нет ни но ну нужно о об ок он она они от очень по под пожалуйста после
        потом почему при привет про просто с сейчас со спасибо так такое там тебе теперь то тогда тоже только тут
        ты у уже хорошо хочу чем через что чтобы это этот я і та що як це чи від дякую будь ласка""",
    "zh": """一下 一个 一些 一样 不是 不要 不能 为什 什么 今天 他们 以后 但是 你们 你好 可以 可能 因为
        如何 如果 已经 帮我 应该 怎么 怎样 我们 我想 所以 所有 时候 是不 是否 有没 没有 然后 现在 看看
        继续 能不 自己 请问 谢谢 还是 还有 这个 这些 这么 这样 这里 那个 那么 需要 好的 一般 哪些 区别
        或者 比较 不用 之前 之后 只能 必须""",
    "ko": """니다 습니 합니 입니 됩니 세요 해요 어요 아요 에요 예요 나요 까요 네요 해줘 줘요 주세 해주
        하는 하고 하면 하지 해서 해야 한다 된다 는다 있다 없다 있는 없는 있어 없어 에서 으로 에는 에게
        부터 까지 는데 인데 지만 어떻 떻게 어떤 무엇 뭐야 그리 리고 그럼 그냥 이거 그거 저거 우리 내가
        제가 감사 고마 마워 안녕 녕하 하세 계속 다시 지금 좀 수 것 거 안 왜 뭐 이 그 더 잘 때 한 할
        게 네 응 및""",
    "hi": """और का की के को क्या कैसे क्यों कि जो तो था थी थे धन्यवाद नहीं ने पर भी में मैं मुझे यह ये या रहा रही
        लिए वह से हम हाँ हैं है हो होता कर करें करो करना एक आप इस उस अब कृपया""",
    "ar": "أن إلى أو التي الذي شكرا على عن في كان كل كيف لا لماذا ما ماذا مع من نعم هذا هذه هل هو هي و",
}
# A prompt is small talk only if it is nothing but these phrases, one after another.
_SMALL_TALK = """again, ahead, all good, alright, and, approve, approved, awesome, bye, carry on, commit, commit it,
    confirm, confirmed, continue, cool, correct, do it, done, exactly, excellent, fine, fix it, fix that, fix them,
    fix this, for me, go, go on, good, good morning, got it, great, hello, hey, hi, hmm, i see, it works, it worked,
    keep going, let's go, lgtm, looks good, looks great, next, nice, no, nope, now, oh, ok, okay, perfect, please,
    proceed, push, push it, ready, retry, right, run it, ship it, sorry, sounds good, sure, thank you, thanks,
    that worked, that works, that's fine, that's right, then, thx, to me, try again, try it, very good,
    y, yeah, yep, yes,
    adelante, continua, continúa, dale, genial, gracias, listo, perfecto, sí, sigue, vale,
    bitte, danke, ja, klar, passt, super, weiter,
    да, давай, дальше, готово, ладно, ок, отлично, понял, продолжай, продолжи, спасибо, хорошо,
    好的, 可以, 明白, 收到, 没问题, 继续, 谢谢, 네, 좋아, 진행, 了解"""
_LONGEST_SMALL_TALK = 120  # characters
_IN_LATIN_LETTERS = ("es", "pt", "fr", "de", "it", "nl")
_CHINESE_PARTICLES = "的了吗呢吧啊呀嘛我你他她它这那"

STOP_WORDS = frozenset(_EMPTY_WORDS[ENGLISH].split())


@lru_cache(maxsize=4096)
def language(text: str) -> str:
    """Guess a text's language. A script stands for its commonest one.

    Logs are in English everywhere, so a third of the words decide.
    """
    text = text[:_READ] if len(text) <= 2 * _READ else text[:_READ] + text[-_READ:]
    said = [word.lower() for word in re.findall(_PLAIN_WORD, text) if not word.isupper()]
    if not text.isascii():
        counts = {name: len(re.findall(f"[{letters}]", text)) for name, letters in _SCRIPTS.items()}
        most = "ja" if counts["ja"] * 5 > counts["zh"] else max(counts, key=counts.__getitem__)
        # A character of a script without spaces is about half a word, and a letter of another a sixth.
        if sum(counts.values()) / (2 if most in ("ja", "ko", "zh") else 6) > sum(map(str.isascii, said)) / 2:
            return most
    others = [word for word in said if word not in STOP_WORDS]
    hits = {name: sum(map(_listed(name).__contains__, others)) for name in _IN_LATIN_LETTERS}
    most = max(hits, key=hits.__getitem__)
    accented = sum(1 for word in said if not word.isascii() and re.search("[À-ɏḀ-ỿ]", word))
    english = sum(word in STOP_WORDS and word not in _listed(most) for word in said)
    by_chance = 1 if len(said) > 2 else 0
    if hits[most] and hits[most] + accented > max(english, by_chance):
        return most
    return OTHER if accented > max(english, len(said) / 8) else ENGLISH


def unmarked_words(text: str) -> list[str]:
    """Return the longer words of a text that passes for English only for want of any sign."""
    said = [word.lower() for word in re.findall(_PLAIN_WORD, text[:_READ]) if not word.isupper()]
    if any(len(word) > 1 and word in STOP_WORDS for word in said):
        return []
    return [word for word in said if len(word) > 3][:12]


def content(text: str, spoken: str | None = None) -> list[str]:
    """Return a text's terms, less those that are empty in English or in its own language, which is `spoken`."""
    empty = _empty_terms(spoken or language(text), text.isascii())
    found = [term for term in terms(text, query=True) if term not in empty]
    if text.isascii() or not re.search(f"[{UNSPACED}]", text):
        return found
    # A pair with a particle in it spans two words. Japanese writes its endings and particles in hiragana.
    return [term for term in found if not re.search(f"[{_CHINESE_PARTICLES}をはがのにでともへ]|^[ぁ-ゖ]+$", term)]


def is_small_talk(text: str) -> bool:
    """Return whether the whole of a text only greets, agrees or says to go on."""
    if len(text) >= _LONGEST_SMALL_TALK:
        return False
    if not content(text):
        return not re.search(r"(?i)n['’]t\b|\bnot\b", text)  # "don't do that" is a correction
    said = _words(text)
    if not all(word in _SMALL_TALK for word in said):  # which spares most prompts the making of the table
        return False
    reached = {0}  # the places up to which it is made of whole phrases
    for end in range(1, len(said) + 1):
        if any(said[start:end] in _small_talk() for start in reached):
            reached.add(end)
    return len(said) in reached


@cache
def _small_talk() -> frozenset[tuple[str, ...]]:
    return frozenset(map(_words, _SMALL_TALK.split(",")))


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(_EMPTY_WORDS.get(name, "").split())


@cache
def _empty_terms(name: str, is_ascii: bool) -> frozenset[str]:
    """Return the terms that are empty in a language. The lists of other scripts clash with nothing, so all apply."""
    names = [name] if name in _IN_LATIN_LETTERS else []
    if not is_ascii:
        names += _SCRIPTS
    return STOP_WORDS.union(*(terms(_EMPTY_WORDS.get(one, ""), query=True) for one in names))
