// Another tool that stands in front of `dlsym`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void *dlsym(void *library, const char *name)
{
    if (!strcmp(name, "cos"))
        puts("traced");
    void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return next(library, name);
}
