"""What the default chip refuses."""

import chip_cases

from mistakes import correct, mistake

for function, chip, _ in chip_cases.CASES.values():
    if chip == "910B":
        mistake("not-on-chip", "the chip takes")(function)

correct(chip_cases.what_cures_add_is_no_matter_for_the_chip)
