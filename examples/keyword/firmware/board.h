/* All that the application needs from Arm's MPS2 board with a Cortex-M4 (AN386). */
#ifndef BOARD_H
#define BOARD_H

void board_print(const char *text);

#endif
