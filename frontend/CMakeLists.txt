cudapy_add_layer(frontend cudapy_ir)
