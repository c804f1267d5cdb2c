sources += files('attr.c', 'data_buffer.c', 'execute.c', 'tensor_desc.c')
