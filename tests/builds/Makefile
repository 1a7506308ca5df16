# A project as its author would write it for a GPU, with machine code alone.
NVCC ?= nvcc
NVCCFLAGS = -gencode arch=compute_80,code=sm_80

test: app
	./app | diff expected.txt -

app: main.o libunits.a
	$(NVCC) $(NVCCFLAGS) main.o -L. -lunits -o $@

libunits.a: library.o
	$(AR) rcs $@ $^

%.o: %.cu units.h
	$(NVCC) $(NVCCFLAGS) -Xcompiler -fPIC -c $<
