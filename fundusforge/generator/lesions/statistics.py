"""The database that the diabetic lesions' numbers were set against."""

SOURCE = "IDRiD"
