"""Prints tables.md from the tables' declarations."""

from bertspace.store.schema import all_tables

OPENING = """# Tables

Every table is a DuckDB view over the run's Parquet files. One that has not been computed is empty.
Later releases may add tables and columns, so name the columns that you need.
[methods.md](methods.md) defines the statistics. `python docs/make_tables.py` prints this page.
"""


def main() -> None:
    tables = sorted(all_tables().values(), key=lambda table: table.name)
    print(OPENING)
    print(", ".join(f"[{table.name}](#{table.name})" for table in tables))
    for table in tables:
        print(f"\n## {table.name}\n\nA row is {table.row}.\n\n| column | type | meaning |\n|---|---|---|")
        for column in table.columns:
            print(f"| `{column.name}` | {column.type} | {column.meaning.replace('|', '&#124;')} |")


if __name__ == "__main__":
    main()
