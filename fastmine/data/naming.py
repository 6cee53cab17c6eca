"""What a column's name says about its values: that they identify, date or measure things."""

import re
import unicodedata
from enum import Enum, auto


class Hint(Enum):
    IDENTIFIER = auto()  # patient_id, InvoiceNo
    INDEX = auto()  # a row label, unless it repeats as a measured index would
    CODE = auto()  # ref, order_key: an identifier if few values repeat
    NUMBER = auto()  # NO, cell_number: an identifier only if the values look like keys
    MEASUREMENT = auto()
    NONE = auto()


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# All without accents, and in lower case.
_IDENTIFIER = _words("""
    id uid uuid guid pid oid pk fk ident identifier identifiant identificador identificativo
    identifikator kennung mrn ssn isbn imei iban dni cpf nif pesel seqn seqno rowid rownames rowname
    rownum recno idno idnr idnum ид
""")
_NUMBER = _words("""
    no nr nro nbr num number nummer numer numero nmr cislo numara szam sorszam nomor номер #
""")
_CODE = _words("""
    key code cod codigo codice kod kode ref reference referencia serial seq sequence sku upc ean
    barcode hash token cle clave chave chiave schlussel matricule matricula matricola folio код
""")
_PHONE = _words("""
    phone telephone tel mobile cellphone fax msisdn telefon telefono telefone telefoon handy movil
    celular cellulare telefonnummer phonenumber телефон
""")
_KIND_OF_PHONE = _words("home work office cell contact primary main")
_MAIL = _words("email mail")
_INDEX = _words("index idx ix indice indeks")
_PERSON = _words("""
    case patient pat subject subj participant respondent person individual customer cust client user
    member employee emp student household passenger paciente paziente pacjent cliente kunde
    kunden klient klienta
""")
_THING = _PERSON | _words("""
    row record obs observation account acct invoice order ticket transaction txn receipt booking
    claim policy loan application sample specimen item entry facture factura rechnung auftrag pedido
    commande dossier encounter accession
""")
_MEASUREMENT = _words("""
    age year yr month week day date time timestamp ts epoch hour minute min sec second ms duration
    tenure dose dosage concentration conc level price cost amount amt value total sum income salary
    wage pay revenue sales profit balance budget spend fee rent gdp population pop count cnt qty
    quantity units size area sqft volume weight mass height length width depth distance dist
    altitude elevation mileage odometer speed rpm temperature temp pressure voltage power energy
    load frequency freq rate ratio percent pct percentile score point rank ranking rating grade
    position mean avg median max view vote mg g kg lb ml l mm cm m km mile ft kwh kw hz ppm usd eur
    gbp cent dollar euro jahr alter preis menge anzahl betrag gewicht dosis einwohner zeit annee
    prix montant poids nombre ano anno edad precio prezzo preco cantidad importe valor peso
    poblacion rok cena byte bit atomic
""")
_PERIOD = _words("""
    year yr fy quarter qtr month mon week wk day period season cohort wave vintage jahr quartal
    periode periodo monat woche annee mois semaine ano anno mes mese semana trimestre jaar maand rok
""")
_MOMENT = _words("""
    date time datetime timestamp ts epoch unixtime yearmonth yyyymm datum zeit fecha
""")
_BIRTH = re.compile(
    r"birth|(?<![a-z])(d\W?o\W?b|born|b_?day|b_?date|geb)(?![a-z])|geburt|geboorte|naissance"
    r"|nacimiento|nascimento|nascita|urodz|narozen|f[öø]d(sel|else)|рожд|出生|生年月日|생년월일"
)
# Words that end like caseid and patid, but are no identifiers.
_ENDS_IN_ID = re.compile(r".*([aou]|ac|lip|val|sol|hum|br|gr|rap|cov|rb|ox|lor|cer|pt|ram)id")
_BY_PANDAS = ("__index_level_", "level_0", "Unnamed")
_IN_SCRIPT = re.compile("编号|編號|序号|番号|번호")


def hint_of(name: str) -> Hint:
    """From the words of a name in snake_case, camelCase or plain text."""
    words = _split(name)
    if _IN_SCRIPT.search(name):
        return Hint.IDENTIFIER
    if not words:
        return Hint.NONE if name.strip() else Hint.IDENTIFIER
    first, last = words[0], words[-1]
    if {first, last} & _IDENTIFIER or name.startswith(_BY_PANDAS):
        return Hint.IDENTIFIER
    if set(words) <= _INDEX:
        return Hint.INDEX
    measures = any({word, word.removesuffix("s")} & _MEASUREMENT for word in words)
    if measures or (first in _NUMBER | {"n"} and ("of" in words or last.endswith("s"))):
        return Hint.MEASUREMENT
    others = set(words) - _NUMBER - _INDEX - _CODE - {"n", "name"}
    if others & _PHONE:
        return Hint.IDENTIFIER if others <= _PHONE | _KIND_OF_PHONE | _THING else Hint.CODE
    if others and others <= _THING | _MAIL:
        return Hint.IDENTIFIER
    if len(words) == 1 and _is_compound(first):
        return Hint.IDENTIFIER
    if set(words) & _IDENTIFIER or {first, last} & _CODE or first.endswith("nummer"):
        return Hint.CODE
    return Hint.NUMBER if {first, last} & _NUMBER else Hint.NONE


def names_a_person(name: str) -> bool:
    """Whether an identifier is a person's, or like a bare `id` that of the table's own subjects."""
    words = set(_split(name)) - _IDENTIFIER - _NUMBER
    stems = {word.removeprefix("id").removesuffix("id") for word in words}
    return not words or not (words | stems).isdisjoint(_PERSON | _PHONE | _MAIL)


def names_a_period(name: str) -> bool:
    """Such as `fiscal_year` or `month_no`, but not `age_years` or `visits_per_week`."""
    words = [word for word in _split(name) if word not in _NUMBER | _INDEX | {"id"}]
    return bool(words) and words[-1] in _PERIOD and not {"per", "last"} & set(words)


def names_a_time(name: str) -> bool:
    """Such as `order_date`, `timestamp_ms` or a period, but not `age_days` or `birth_year`."""
    return (names_a_period(name) or bool(_MOMENT & set(_split(name)))) and not names_a_birth(name)


def names_a_birth(name: str) -> bool:
    return bool(_BIRTH.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _is_compound(word: str) -> bool:
    """Such as caseid, idcase or kundennr."""
    if word.removeprefix("id") in _THING:
        return True
    if any(word.removesuffix(end) in _THING for end in ("id", "key", *_NUMBER)):
        return True
    return word.endswith(("id", "nr")) and len(word) > 4 and not _ENDS_IN_ID.fullmatch(word)


def _split(name: str) -> list[str]:
    """The words of a name, in lower case and without accents or digits."""
    if not name.isascii():
        name = unicodedata.normalize("NFKD", name.replace("°", "o"))
        name = "".join(char for char in name if not unicodedata.combining(char))
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|#", name.lower())
