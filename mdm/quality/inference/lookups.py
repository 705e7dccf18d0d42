"""The codes that standardization does not know, or would misread."""

from mdm.model.fields import FieldType
from mdm.quality.inference.column import Column

_MALE = "MASCHIO UOMO HOMEM VARÓN VARON MANN MAND MĘŻCZYZNA М МУЖ МУЖСКОЙ 男 男性 ERKEK NAM LAKI-LAKI KARL ذكر 남"
_FEMALE = "V VROUW K KVINNA KVINNE KVINDE KOBIETA FEMMINA DONNA FEMININO MULHER Ж ЖЕН ЖЕНСКИЙ 女 女性"
_FEMALE += " KADIN NỮ PEREMPUAN KONA أنثى انثى 여"
_CODES = dict.fromkeys(_MALE.split(), "M") | dict.fromkeys(_FEMALE.split(), "F")


def lookup_for(field_type: FieldType, column: Column) -> dict[str, str]:
    """A look-up of the column's values in capitals. It is empty if none is needed."""
    if field_type == "multiple_birth":
        is_count = "plurality" in column.header.words or (column.share("[2-8]") > 0 and column.share("0") == 0)
        return {"1": "single"} if is_count else {}
    return _sex_codes(column) if field_type == "sex" else {}


def _sex_codes(column: Column) -> dict[str, str]:
    seen = {value.upper() for value in column.values}
    # In Spanish, M is a woman beside H or V, and a man only beside F.
    is_spanish = "H" in seen or ("V" in seen and not {"sexo", "genero"}.isdisjoint(column.header.words))
    codes = _CODES | ({"H": "M", "V": "M", "M": "F"} if is_spanish and "M" in seen and "F" not in seen else {})
    codes |= {"E": "M"} if seen == {"E", "K"} else {}  # Turkish.
    return {code: codes[code] for code in sorted(seen) if code in codes}
