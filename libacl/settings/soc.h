/* The chips that a process can be given. The build makes the table from chips/profiles/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum Chip {
    CHIP_910B,
    CHIP_910_93,
    CHIP_910A,
    CHIP_310P,
    CHIP_310B,
    CHIP_950,
    CHIP_COUNT,
} Chip;

/* One variant of a chip. A number is 0 if it is not known. */
typedef struct Soc {
    const char *name; /* as aclrtGetSocName gives it */
    Chip chip;
    const char *chip_name; /* as the tables spell it */
    int64_t memory, l2_bytes;
    int cube_cores, vector_cores;
    bool has_overflow_flag; /* clients read that, and do not look for infinities */
    const char *json;       /* all of this, for pyaclGetChipProfile */
} Soc;

/* By a name as people type it, in any case and with any punctuation; or null. */
const Soc *soc_find(const char *text, size_t length);

/* What soc_find knows, for a message. */
extern const char known_socs[];

typedef struct SocSpelling {
    const char *key; /* lower-case letters and digits, with no maker or brand in front */
    const Soc *soc;
} SocSpelling;

/* Ends with nulls. */
extern const SocSpelling soc_spellings[];
