"""The paper's training loss: next token plus relevance."""
