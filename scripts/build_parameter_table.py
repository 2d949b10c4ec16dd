"""Rewrite the table that ends docs/parameters.md."""

from pathlib import Path

from fundusforge.generator.recipes.catalogue import markdown_table, parameter_rows

PAGE = Path(__file__).resolve().parents[1] / "docs" / "parameters.md"

if __name__ == "__main__":
    table = markdown_table(parameter_rows())
    heading = table.partition("\n")[0]
    PAGE.write_text(PAGE.read_text(encoding="utf-8").partition(heading)[0] + table + "\n", encoding="utf-8")
