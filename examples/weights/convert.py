import tensorx as tx

weights = tx.load_weights("checkpoint.pt")  # read-only, and mapped from the file
tx.save_safetensors("model.safetensors", weights)

trainable = tx.load_weights("model.safetensors", "cpu")  # writable copies
for name, tensor in trainable.items():
    print(name, tensor.shape, tensor.is_read_only)
