"""What every section of the spec has in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

# Names become folders in the store and values of metric labels.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=63)]
ClassName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=32)]
Uri = Annotated[str, StringConstraints(min_length=1, max_length=1024)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=512)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
Md5 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{32}$", to_lower=True)]


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
    )


class Location(Section):
    uri: Uri = Field(description="An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.")


class Artifact(Location):
    sha256: Sha256 | None = Field(None, description="SHA-256 that the file must have. Pin it in rollouts.")
    md5: Md5 | None = Field(None, description="MD5 that the file must have.")
    version_id: Text | None = Field(None, description="The S3 object version to read.")
