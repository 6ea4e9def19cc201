/* Start-up code that runs model_bench.c on Arm's MPS2 and MPS3 boards, as qemu emulates them. Link with cortex_m.ld.
 *
 * Define UART as the address of the board's first UART: 0x40004000 on mps2-an386, and 0x49303000 on mps3-an547. */

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(UART)
#define UART_STATE REGISTER(UART + 0x04)
#define UART_CONTROL REGISTER(UART + 0x08)
#define UART_DIVIDER REGISTER(UART + 0x10)
#define AIRCR REGISTER(0xe000ed0c)
#define CPACR REGISTER(0xe000ed88)

enum { TRANSMITTER_FULL = 1, TRANSMITTER_ON = 1, LEAST_DIVIDER = 16 };
enum { REQUEST_RESET = 0x05fa0004, FPU_AND_HELIUM_ON = 0xf << 20 };

extern char bss_start[], bss_end[], stack_top[]; /* from cortex_m.ld */
int model_bench(void);

void bench_put_char(char character) {
    while (UART_STATE & TRANSMITTER_FULL) continue;
    UART_DATA = (uint8_t)character;
}

/* With -no-reboot, qemu exits at a reset. */
static void stop(void) {
    AIRCR = REQUEST_RESET;
    for (;;) continue;
}

static void on_fault(void) {
    for (const char *text = "\nstopped by a hard fault\n"; *text; text++) bench_put_char(*text);
    stop();
}

void on_reset(void) {
    CPACR |= FPU_AND_HELIUM_ON;
    __asm__ volatile("dsb\n isb" ::: "memory");
    for (volatile char *byte = bss_start; byte < bss_end; byte++) *byte = 0;
    UART_DIVIDER = LEAST_DIVIDER;
    UART_CONTROL = TRANSMITTER_ON;
    model_bench();
    stop();
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_top, on_reset, on_fault, on_fault};
