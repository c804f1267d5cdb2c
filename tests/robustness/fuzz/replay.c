/* Drives a target with no feedback, so the inputs are the same on every run and in every build:
 *
 *     PROGRAM MUTANTS SEED PROGRESS < INPUTS
 *
 * runs each line of INPUTS, in which %XX is a byte, and then MUTANTS descendants of it. The file
 * PROGRESS always has the number of the line and the input that is running, and so outlives a
 * crash. */
#include "target.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CAPACITY = 4096, LONGEST_LINEAGE = 3, DEADLOCK_SECONDS = 1200 };

typedef struct Progress {
    uint32_t line, size;
    uint8_t input[CAPACITY];
} Progress;

static Random generator;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity) {
    size_t at = (size_t)below(&generator, (int)size + 1), after = size - at;
    size_t span = (size_t)min_i64(1 + below(&generator, 16), (int64_t)after);
    int choice = below(&generator, 4);
    if (choice == 0 && after > 0) {
        data[at] = one_in(&generator, 2) ? data[below(&generator, (int)size)]
                                         : (uint8_t)random_bits(&generator);
    } else if (choice == 1) {
        memmove(data + at, data + at + span, after - span);
        size -= span;
    } else if (choice == 2 && size + span <= capacity) {
        memmove(data + at + span, data + at, after);
        size += span;
    } else if (size < capacity) {
        memmove(data + at + 1, data + at, after);
        data[at] = (uint8_t)random_bits(&generator);
        size++;
    }
    return size;
}

static uint32_t unescape(const char *line, uint8_t *data) {
    uint32_t size = 0;
    for (; *line != '\0' && *line != '\n' && size < CAPACITY; line++) {
        bool is_escape = line[0] == '%' && line[1] != '\0' && line[2] != '\0';
        data[size++] = is_escape ? strtol((char[]){line[1], line[2], 0}, NULL, 16) : *line;
        line += is_escape ? 2 : 0;
    }
    return size;
}

static Progress *map_progress(const char *path) {
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    void *mapped = file >= 0 && ftruncate(file, sizeof(Progress)) == 0
                       ? mmap(NULL, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        perror(path);
        exit(2);
    }
    return mapped;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s MUTANTS SEED PROGRESS < INPUTS\n", argv[0]);
        return 2;
    }
    long mutants = strtol(argv[1], NULL, 10);
    uint64_t seed = strtoull(argv[2], NULL, 10);
    Progress *now = map_progress(argv[3]);
    LLVMFuzzerInitialize(&argc, &argv);
    for (char line[3 * CAPACITY + 2]; fgets(line, sizeof line, stdin) != NULL; now->line++) {
        alarm(DEADLOCK_SECONDS);
        /* A line's mutants do not depend on the other lines. */
        generator.state = seed;
        for (const char *at = line; *at != '\0'; at++) {
            generator.state = random_bits(&generator) + (uint8_t)*at;
        }
        for (long i = 0; i <= mutants; i++) {
            if (i == 0 || (i - 1) % LONGEST_LINEAGE == 0) {
                now->size = unescape(line, now->input);
            }
            if (i > 0) {
                now->size = (uint32_t)LLVMFuzzerCustomMutator(now->input, now->size, CAPACITY,
                                                              (unsigned)random_bits(&generator));
            }
            LLVMFuzzerTestOneInput(now->input, now->size);
        }
    }
    return 0;
}
