"""What the sentence splitter knows about each language."""

from dataclasses import dataclass

from .errors import InputError


@dataclass(frozen=True)
class Language:
    """Word lists are in lower case, separated by spaces, without final full stops."""

    name: str
    code: str
    # Stand before a name or inside a phrase, so never end a sentence: Mr, e.g.
    prefixes: str = ""
    # End a sentence only before one of `starters`: etc, Inc.
    abbreviations: str = ""
    # Also ordinary words, so abbreviations only before a digit: No. 5.
    before_numbers: str = ""
    # Common words that have a capital only at the start of a sentence.
    starters: str = ""
    # "3." is how the language writes "third".
    dotted_ordinals: bool = False


_ENGLISH = Language(
    "english",
    "en",
    prefixes="""mr mrs ms mx messrs mme mmes mlle dr drs prof rev revd fr hon capt cpt col gen lt lieut maj
        sgt cpl pvt adm cmdr brig gov sen pres supt insp asst mt e.g i.e cf viz v vs wm thos chas geo jas""",
    abbreviations="""etc st ste jr sr esq inc ltd co corp bros dept univ assn ave blvd rd hwy apt ft yd yds
        lb lbs oz cwt doz sq hr hrs mins secs approx est misc govt al ibid op cit eds ed vol vols pp ch
        chap figs eq eqs nos lat deg jan feb apr jun jul aug sep sept oct nov dec mon tue tues thu thur
        thurs fri calif fla conn tenn okla ariz wis minn mich va vt ga ky ph.d""",
    before_numbers="no art fig sec sect para p mar min max ca ver ex ref rep tel ext long",
    starters="""the this that these those there then thus he she it we they you his her its their our my
        your but and or yet so however if when while where what who why how which as at in on for from with
        by to of after before although though because since now here some many most all no not nor such""",
)

LANGUAGES = (_ENGLISH,)


def find_language(name: str) -> Language:
    """A language by its English name or its ISO 639-1 code."""
    for language in LANGUAGES:
        if name.strip().lower() in (language.name, language.code):
            return language
    known = ", ".join(language.name for language in LANGUAGES)
    raise InputError(
        f"The sentence splitter does not know the language {name!r}. It knows: {known}. "
        "Text that is already split, a sentence a line, needs only --format lines."
    )
