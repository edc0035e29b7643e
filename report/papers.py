"""The papers whose methods the analyses follow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Paper:
    """A paper, with its `authors` as BibTeX has them. In a sentence it reads as a citation."""

    authors: str
    year: int
    title: str
    venue: str
    url: str
    pages: str = ""
    volume: str = ""
    # What the report's sentences call it.
    called: str = ""

    def __str__(self) -> str:
        names = self._surnames
        authors = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
        return f"{authors} ({self.year})"

    @property
    def aside(self) -> str:
        """The citation in brackets, as in (Rousseeuw, 1987)."""
        return "(" + str(self).replace(" (", ", ")

    @property
    def bibtex(self) -> str:
        """The paper's entry for BibTeX. With a volume it is a journal's article."""
        fields = {"author": self.authors, "year": self.year, "title": f"{{{self.title}}}"}
        fields |= {"journal" if self.volume else "booktitle": self.venue}
        fields |= {"volume": self.volume, "pages": self.pages, "url": self.url}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        kind = "article" if self.volume else "inproceedings"
        return f"@{kind}{{{self._surnames[0].lower()}{self.year},\n{lines}}}\n"

    @property
    def _surnames(self) -> list[str]:
        return [author.partition(",")[0] for author in self.authors.split(" and ")]


MICKUS = Paper(
    "Mickus, Timothee and Paperno, Denis and Constant, Mathieu and van Deemter, Kees",
    2020,
    "What do you mean, BERT? Assessing BERT as a Distributional Semantics Model",
    "Proceedings of the Society for Computation in Linguistics",
    "https://doi.org/10.7275/t778-ja71",
    called="the paper",
)
HEWITT = Paper(
    "Hewitt, John and Liang, Percy",
    2019,
    "Designing and Interpreting Probes with Control Tasks",
    "Proceedings of EMNLP-IJCNLP",
    "https://aclanthology.org/D19-1275",
    "2733--2743",
)
KARIDI = Paper(
    "Karidi, Taelin and Zhou, Yichu and Schneider, Nathan and Abend, Omri and Srikumar, Vivek",
    2021,
    "Putting Words in BERT's Mouth: Navigating Contextualized Vector Spaces with Pseudowords",
    "Proceedings of EMNLP",
    "https://aclanthology.org/2021.emnlp-main.806",
    "10300--10313",
)
ETHAYARAJH = Paper(
    "Ethayarajh, Kawin",
    2019,
    "How Contextual are Contextualized Word Representations? Comparing the Geometry of BERT, ELMo, and GPT-2 "
    "Embeddings",
    "Proceedings of EMNLP-IJCNLP",
    "https://doi.org/10.18653/v1/D19-1006",
    "55--65",
)
RUDMAN = Paper(
    "Rudman, William and Gillman, Nate and Rayne, Taylor and Eickhoff, Carsten",
    2022,
    "IsoScore: Measuring the Uniformity of Embedding Space Utilization",
    "Findings of ACL",
    "https://doi.org/10.18653/v1/2022.findings-acl.262",
    "3325--3339",
)
KORNBLITH = Paper(
    "Kornblith, Simon and Norouzi, Mohammad and Lee, Honglak and Hinton, Geoffrey",
    2019,
    "Similarity of Neural Network Representations Revisited",
    "Proceedings of ICML",
    "https://proceedings.mlr.press/v97/kornblith19a.html",
    "3519--3529",
)
ROUSSEEUW = Paper(
    "Rousseeuw, Peter J.",
    1987,
    "Silhouettes: A Graphical Aid to the Interpretation and Validation of Cluster Analysis",
    "Journal of Computational and Applied Mathematics",
    "https://doi.org/10.1016/0377-0427(87)90125-7",
    "53--65",
    "20",
)
LUCY = Paper(
    "Lucy, Li and Tadimeti, Divya and Bamman, David",
    2022,
    "Discovering Differences in the Representation of People using Contextualized Semantic Axes",
    "Proceedings of EMNLP",
    "https://aclanthology.org/2022.emnlp-main.228",
    "3477--3494",
)
BENJAMINI = Paper(
    "Benjamini, Yoav and Hochberg, Yosef",
    1995,
    "Controlling the False Discovery Rate: A Practical and Powerful Approach to Multiple Testing",
    "Journal of the Royal Statistical Society, Series B",
    "https://doi.org/10.1111/j.2517-6161.1995.tb02031.x",
    "289--300",
    "57",
)
XL_LEXEME = Paper(
    "Cassotti, Pierluigi and Siciliani, Lucia and de Gemmis, Marco and Semeraro, Giovanni and "
    "Basile, Pierpaolo",
    2023,
    "XL-LEXEME: WiC Pretrained Model for Cross-Lingual LEXical sEMantic changE",
    "Proceedings of the 61st Annual Meeting of the Association for Computational Linguistics (Volume 2: "
    "Short Papers)",
    "https://aclanthology.org/2023.acl-short.135",
    "1577--1585",
)
PIMENTEL = Paper(
    "Pimentel, Tiago and Meister, Clara",
    2024,
    "How to Compute the Probability of a Word",
    "Proceedings of the 2024 Conference on Empirical Methods in Natural Language Processing",
    "https://aclanthology.org/2024.emnlp-main.1020",
    "18358--18375",
)
KAUF = Paper(
    "Kauf, Carina and Ivanova, Anna",
    2023,
    "A Better Way to Do Masked Language Model Scoring",
    "Proceedings of the 61st Annual Meeting of the Association for Computational Linguistics (Volume 2: "
    "Short Papers)",
    "https://aclanthology.org/2023.acl-short.80",
    "925--935",
)
