"""The neural parts: encoder, Q-Former, retriever, projector and Llama, and their checkpoints."""
