/* Start-up code and the serial port. On another board, replace this file and firmware.ld. */
#include <stdint.h>
#include <string.h>

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88u)
#define UART_DATA REGISTER(0x40004000u)
#define UART_STATE REGISTER(0x40004004u)
#define UART_CONTROL REGISTER(0x40004008u)
#define UART_DIVIDER REGISTER(0x40004010u)
#define UART_TRANSMIT_FULL 1u
#define UART_TRANSMIT_ENABLE 1u

extern char stack_top[], data_in_flash[], data_start[], data_end[], bss_start[], bss_end[];

int main(void);
void reset_handler(void);

void board_print(const char *text)
{
    for (; *text != '\0'; ++text) {
        while (UART_STATE & UART_TRANSMIT_FULL) {
        }
        UART_DATA = (uint8_t)*text;
    }
}

/* Semihosting's SYS_EXIT: QEMU ends with status 0 for ApplicationExit, and 1 for RunTimeError. */
static void stop(int status)
{
    register uint32_t operation __asm__("r0") = 0x18;
    register uint32_t reason __asm__("r1") = status == 0 ? 0x20026 : 0x20023;
    __asm__ volatile("bkpt 0xAB" : "+r"(operation) : "r"(reason) : "memory");
    for (;;) {
    }
}

static void fault_handler(void)
{
    board_print("fault\n");
    stop(1);
}

void reset_handler(void)
{
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= 0xFu << 20; /* the FPU is off after a reset */
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
    memcpy(data_start, data_in_flash, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    UART_DIVIDER = 25000000 / 115200;
    UART_CONTROL = UART_TRANSMIT_ENABLE;
    stop(main());
}

/* No interrupt is enabled, and the other faults escalate to HardFault. */
__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_top, reset_handler, fault_handler, fault_handler};
