/* The lives of regions: made, mapped, freed and leaked. check.h has the rest of its calls. */
#pragma once

void allocations_report_leaks(void);
void allocations_forget_leaks(void);
