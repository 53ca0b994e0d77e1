/* Runs one of the models that "models.h" lists, chosen by its number. Inputs come from stdin. To stdout go each output
 * and, where its size depends on the data, its dimensions. The arena has its exact size and starts as garbage. */
#define _POSIX_C_SOURCE 200112L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *new_arena(size_t bytes, size_t align)
{
    void *arena;
    if (posix_memalign(&arena, align < sizeof arena ? sizeof arena : align, bytes))
        abort();
    return memset(arena, 0xA5, bytes);
}

#define READ(to, bytes) if (fread(to, 1, bytes, stdin) != (bytes)) abort()
#define WRITE(from, bytes) if (fwrite(from, 1, bytes, stdout) != (bytes)) abort()
#define RUN(call) if (call) return 42

#include "models.h"

int main(int argc, char **argv) { return argc == 2 ? models[atoi(argv[1])]() : 2; }
