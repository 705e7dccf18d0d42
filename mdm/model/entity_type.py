"""What is mastered, and by which rules."""

from mdm.model.attributes import Attribute, gather_attributes
from mdm.model.cleansing import Cleansing
from mdm.model.fields import ChildList, Field
from mdm.model.matching import Matching
from mdm.model.settings import Settings
from mdm.model.survivorship import Survivorship


class EntityType(Settings):
    fields: dict[str, Field]
    children: dict[str, ChildList] = {}
    cleansing: Cleansing = Cleansing()
    matching: Matching = Matching()
    survivorship: Survivorship = Survivorship()

    @property
    def attributes(self) -> list[Attribute]:
        return gather_attributes(self.fields, self.children)
