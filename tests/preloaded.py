"""The slow imports, which the fork server does once for all the processes that the tests start from it.

Prefect is not among them, since it reads its settings as it is imported. Its libraries are.
"""

import gc
from importlib import import_module

MODULES = [
    "pytest",
    "pandas",
    "nltk.tokenize.punkt",
    "bertspace.compute.local_cluster",
    "bertspace.cli.main",
    "bertspace.api.embedding",
    "bertspace.pipeline.embed",
    "bertspace.analysis.analyze.steps",
    "transformers.models.bert.modeling_bert",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "distributed.dashboard.scheduler",
    "fastapi",
    "sqlalchemy.ext.asyncio",
]

gc.set_threshold(100_000)  # collecting takes a good part of the time that importing PyTorch does
for name in MODULES:
    import_module(name)
gc.freeze()  # or a forked process copies all of it at its first collection
