/* Instructions that came after ARMv8.0, by their encodings: no directive that turns them on suits
 * both GCC's assembler and Clang's. Each adds to `sum`. */
#pragma once

#define NEON_ENCODED(opcode, sum, a, b)                                                            \
    __asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28," \
            "29,30,31\n\t.set .Lnumber_of_v\\n, \\n\n\t.endr\n\t"                                  \
            ".inst " opcode " + .Lnumber_of_%0 + (.Lnumber_of_%1 << 5) + (.Lnumber_of_%2 << 16)"   \
            : "+w"(sum)                                                                            \
            : "w"(a), "w"(b))

#define NEON_SDOT(sum, a, b) NEON_ENCODED("0x4E809400", sum, a, b)
#define NEON_SMMLA(sum, a, b) NEON_ENCODED("0x4E80A400", sum, a, b)
#define NEON_BFMMLA(sum, a, b) NEON_ENCODED("0x6E40EC00", sum, a, b)
