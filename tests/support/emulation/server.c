/* Calls any function of the runtime or of libc for remote.py, which is at the other end of its
 * standard input and output. Every number on the way is a 64-bit word.
 *
 * A request is a Header, the function's name, and for each argument an Argument followed by the
 * bytes that it sends. The answer is the result, and then the bytes that each argument gets back.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 64, MAX_REALS = 8, MAX_NAME = 127 };
enum { WORD = 0, REAL = 1, SENDS = 2, GETS = 4 };

typedef uint64_t Word;

typedef struct Header {
    Word name_length, argument_count;
} Header;

typedef struct Argument {
    Word kind;
    Word value; /* with SENDS or GETS, the size of the buffer whose address is passed */
} Argument;

/* On x86-64 and AArch64, words and reals fill registers of their own, a float is the low half of a
 * double, and the caller pops the stack. So one call serves every prototype. */
#define FOUR(f, i) f(i), f((i) + 1), f((i) + 2), f((i) + 3)
#define EIGHT(f, i) FOUR(f, i), FOUR(f, (i) + 4)
#define HALF(f, i) EIGHT(f, i), EIGHT(f, (i) + 8), EIGHT(f, (i) + 16), EIGHT(f, (i) + 24)
#define ALL(f) HALF(f, 0), HALF(f, 32)
#define WORD_TYPE(i) Word
#define REAL_TYPE(i) double
#define WORD_AT(i) words[i]
#define REAL_AT(i) reals[i]

typedef Word Function(ALL(WORD_TYPE), EIGHT(REAL_TYPE, 0));

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "server: cannot get %s\n", what);
        exit(1);
    }
}

static void receive(void *to, size_t size) {
    require(fread(to, 1, size, stdin) == size, "the rest of a request");
}

static void serve(Header header) {
    char name[MAX_NAME + 1] = {0};
    require(header.name_length <= MAX_NAME && header.argument_count <= MAX_WORDS, "enough room");
    receive(name, header.name_length);
    Function *function = (Function *)dlsym(RTLD_DEFAULT, name);
    require(function != NULL, name);

    Argument arguments[MAX_WORDS];
    void *buffers[MAX_WORDS] = {0};
    Word words[MAX_WORDS] = {0};
    double reals[MAX_REALS] = {0};
    for (Word i = 0, word_count = 0, real_count = 0; i < header.argument_count; i++) {
        Argument *argument = &arguments[i];
        receive(argument, sizeof *argument);
        if (argument->kind == WORD) {
            words[word_count++] = argument->value;
        } else if (argument->kind == REAL) {
            require(real_count < MAX_REALS, "a register for each real");
            memcpy(&reals[real_count++], &argument->value, sizeof(double));
        } else {
            buffers[i] = calloc(argument->value + 1, 1); /* a string ends in a zero */
            require(buffers[i] != NULL, "memory");
            receive(buffers[i], argument->kind & SENDS ? argument->value : 0);
            words[word_count++] = (uintptr_t)buffers[i];
        }
    }

    Word result = function(ALL(WORD_AT), EIGHT(REAL_AT, 0));
    fwrite(&result, sizeof result, 1, stdout);
    for (Word i = 0; i < header.argument_count; i++) {
        if (arguments[i].kind & GETS) {
            fwrite(buffers[i], 1, arguments[i].value, stdout);
        }
        free(buffers[i]);
    }
    fflush(stdout);
}

int main(void) {
    for (Header header; fread(&header, sizeof header, 1, stdin) == 1;) {
        serve(header);
    }
    return 0;
}
