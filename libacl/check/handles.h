/* Where each handle was made and destroyed. */
#pragma once

/* Starts to observe the table of handles. Needs no lock. */
void handles_start(void);

void handles_report_leaks(void);
void handles_forget_leaks(void);
