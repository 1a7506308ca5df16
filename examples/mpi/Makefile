# make && mpirun -n 2 ./heat
PTXAOT ?= ptxaot
CFLAGS ?= -O2

heat: main.c heat.o heat.ptx.h
	mpicc $(CFLAGS) main.c heat.o $(shell "$(PTXAOT)" config --cflags --libs) -o $@

%.o %.ptx.h: %.ptx
	"$(PTXAOT)" $< -o $*.o --header $*.ptx.h
