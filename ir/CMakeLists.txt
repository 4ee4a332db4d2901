cudapy_add_layer(ir)
