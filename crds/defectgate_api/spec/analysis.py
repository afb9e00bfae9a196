"""The tables that the user's own pipeline wrote."""

from typing import Literal, Self

from pydantic import Field, model_validator

from defectgate_api.spec.base import Location, Section, Text, Uri


class ColumnMapping(Section):
    frame: Text | None = Field(None, description="The column that names a tile's frame.")
    tile: list[Text] | None = Field(
        None, min_length=1, max_length=8, description="The columns that tell a frame's tiles apart."
    )
    tile_score: Text = Field(description="A tile's confidence. <c> stands for each class.")
    tile_flag: Text | None = Field(None, description="Whether the tile is flagged; without <c>, for any class.")
    tile_excluded: Text | None = Field(None, description="True for a tile that its frame's columns leave out.")
    frame_flag: Text | None = Field(None, description="Whether the frame has a flagged tile.")
    frame_share: Text | None = Field(None, description="The share of the frame's tiles that are flagged.")
    frame_count: Text | None = Field(None, description="The number of the frame's tiles that are flagged.")
    frame_max: Text | None = Field(None, description="The frame's highest confidence.")
    timestamp: Text | None = Field(None, description="When the frame was taken.")
    latitude: Text | None = Field(None, description="Where the frame was taken, in decimal degrees.")
    longitude: Text | None = Field(None, description="Where the frame was taken, in decimal degrees.")

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        if not self.frame and (self.tile or self.frame_flag or self.frame_share or self.frame_count or self.frame_max):
            raise ValueError("tile and the frame's columns cannot be checked without frame, the column that names it")
        return self


class TableLocation(Location):
    uri: Uri = Field(description="A Parquet, CSV or .xlsx file, or a SQLAlchemy database URL without its password.")
    table: Text | None = Field(None, description="The database's table or view, as name or schema.name.")


class FrameTable(TableLocation):
    key: Text | None = Field(None, description="The column that names the frame, if the tile table calls it otherwise.")


class AnalysisSpec(TableLocation):
    frames: FrameTable | None = Field(None, description="A separate table with one row for each frame.")
    columns: ColumnMapping | None = Field(None, description="Your own column names; absent means the standard ones.")
    comparison: Literal[">", ">="] | None = Field(
        None, description="How your pipeline compares a confidence with its threshold; absent means >."
    )
    extra_columns: list[Text] = Field([], max_length=256, description="Columns that your pipeline adds on purpose.")
    deprecated_columns: list[Text] = Field(
        [], max_length=256, description="Columns on their way out; they show as info while they remain."
    )

    @model_validator(mode="after")
    def _tables_can_be_joined(self) -> Self:
        if self.frames and self.columns and not self.columns.frame:
            raise ValueError("frames needs columns.frame, the column that joins the two tables")
        return self
