"""The flows' parameters, described once for Prefect's forms."""

from typing import Annotated, Literal

from pydantic import Field

Out = Annotated[str, Field(description="The run to write: a folder or an fsspec URL.")]
RunName = Annotated[str, Field(description="An embedded run: a folder or an fsspec URL.")]
Corpora = Annotated[
    list[str], Field(description="Files, folders, `gutenberg`, `gutenberg:FILEID` or `sample`.")
]
Model = Annotated[str, Field(description="A model's name on the hub, or its folder.")]
RunModel = Annotated[str | None, Field(description="Where the run's model is, if its folder has moved.")]
Layers = Annotated[str | int | list[int], Field(description="`last`, `all`, or numbers such as 0,6,12.")]
Dtype = Annotated[Literal["float16", "float32"], Field(description="How vectors are stored.")]
Inputs = Annotated[Literal["pairs", "single"], Field(description="Sentences two by two, or one by one.")]
Limit = Annotated[int | None, Field(description="Stop after this many model inputs.")]
Format = Annotated[
    Literal["auto", "text", "lines", "jsonl", "csv", "conllu", "parquet"],
    Field(description="The format of the corpus files."),
]
TextColumn = Annotated[
    str | None, Field(description="The field that holds the text in JSONL, CSV or Parquet.")
]
Language = Annotated[str, Field(description="The language of the sentence splitter.")]
Encoding = Annotated[str | None, Field(description="The files' text encoding, if it should not be detected.")]
OnlyWords = Annotated[
    str | None, Field(description="A file of words: only inputs that hold one are encoded.")
]
Precision = Annotated[
    Literal["auto", "float32", "float16", "bfloat16"],
    Field(description="Of the matrix products. `auto` is float32 on a CPU and float16 on a GPU."),
]
ShardRows = Annotated[int, Field(description="Token rows in a shard, which is one task.")]
Overwrite = Annotated[bool, Field(description="Replace a run that was made with other settings.")]
Seed = Annotated[int, Field(description="Seeds every random draw.")]
KeepSpecial = Annotated[
    bool, Field(description="Keep [CLS] and [SEP] in the cohesion and segment experiments.")
]
NullDraws = Annotated[int, Field(description="Draws of the segment null.")]
Device = Annotated[str, Field(description="`auto`, `cpu`, `cuda` or `cuda:N`.")]
Scheduler = Annotated[
    str | None, Field(description="The address of a Dask scheduler. Empty: a local cluster.")
]
Workers = Annotated[
    int | None, Field(description="Workers of the local cluster. Empty: by cores, memory and GPUs.")
]
PerformanceReport = Annotated[str | None, Field(description="An HTML file for Dask's performance report.")]
