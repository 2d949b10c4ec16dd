"""Single files: pictures, masks, tables, documents and archives."""
