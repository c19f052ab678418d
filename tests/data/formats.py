"""What the table suite must ask differently of Delta."""


def type_in(table_format, data_type):
    return "string" if (table_format, data_type) == ("delta", "uuid") else data_type
