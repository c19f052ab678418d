"""A name is free again once its holder is dropped, so a request may say by id which holder it means."""

from dataclasses import dataclass
from enum import StrEnum

from catalog_store.model.errors import AlreadyExistsError, ConflictError


class Resource(StrEnum):
    TENANT = "tenant"
    NAMESPACE = "namespace"
    TABLE = "table"
    PRINCIPAL = "principal"

    @property
    def header(self) -> str:
        return f"Lakeward-Expected-{self.title()}-Id"


@dataclass(frozen=True, slots=True)
class ExpectedId:
    resource: Resource
    # A `str`, `Namespace` or `TableName`, as the resource is looked up.
    name: object
    # None expects the name to be free.
    id: str | None

    def ensure_met(self, actual_id: str | None) -> None:
        if actual_id == self.id:
            return
        name = ".".join(self.name) if type(self.name) is tuple else self.name
        subject = f"The {self.resource} {name}"
        if self.id is None:
            raise AlreadyExistsError(f"{subject} exists already.", field=self.resource.value)
        fate = "is no longer there" if actual_id is None else "is now another of the same name"
        raise ConflictError(f"{subject} {fate}, so nothing was changed.", field=self.resource.header)
