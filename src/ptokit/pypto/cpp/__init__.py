"""The part of C++ that PyPTO generates: a lexer, a parser and an interpreter. They know no runtime."""
