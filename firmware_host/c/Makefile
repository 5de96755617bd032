# ONNXRUNTIME is a folder with its include and lib, as conda-forge's onnxruntime-cpp or a release of its own has them.
ONNXRUNTIME ?= /usr
OUT ?= edgesv-device
HEADERS = $(dir $(firstword $(shell find $(ONNXRUNTIME)/include -name onnxruntime_c_api.h)))
CFLAGS ?= -O2 -Wall -Wextra -Werror

$(OUT): edgesv_device.c
	$(CC) -std=c11 $(CFLAGS) -isystem $(HEADERS) $< -o $@ -L$(ONNXRUNTIME)/lib -Wl,-rpath,$(abspath $(ONNXRUNTIME))/lib -lonnxruntime -lm
