// A plugin for qemu 7 that records the blocks of instructions that run between the two markers of regions.py.
//
// It writes into the folder that TRACE_FOLDER names:
//   blocks.txt   one line for each block: its address and then its instructions, in hexadecimal
//   0.run, ...   one file for each region: the line numbers of the blocks as they ran, as int32
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian does not package qemu-plugin.h. These are the parts of it that are needed.
typedef uint64_t plugin_id;
typedef struct {
    const char *target_name;
} qemu_info;
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *, void (*)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id, void *callback);
size_t qemu_plugin_tb_n_insns(const void *);
uint64_t qemu_plugin_tb_vaddr(const void *);
void *qemu_plugin_tb_get_insn(const void *, size_t);
void *qemu_plugin_insn_haddr(const void *);
const void *qemu_plugin_insn_data(const void *);
size_t qemu_plugin_insn_size(const void *);
int qemu_plugin_version = 1;

enum { AARCH64_FACCESSAT = 48, ARM32_ACCESS = 33, UNLISTED = -1 };

typedef struct {
    uint64_t address;
    int32_t number; // its line in blocks.txt, or UNLISTED
    size_t length;
    uint32_t instructions[];
} block;

static FILE *block_list, *open_region;
static int32_t blocks_listed, regions_begun;
static uint64_t guest_to_host; // what to add to an address of the guest
static bool is_aarch64;

static FILE *create(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("TRACE_FOLDER"), name);
    FILE *file = fopen(path, "wb");
    if (!file) {
        perror(path);
        _Exit(EXIT_FAILURE);
    }
    return file;
}

static void list_block(block *new_block) {
    new_block->number = blocks_listed++;
    fprintf(block_list, "%llx", (unsigned long long)new_block->address);
    for (size_t i = 0; i < new_block->length; i++) fprintf(block_list, " %x", new_block->instructions[i]);
    fputc('\n', block_list);
}

static void on_execution(unsigned thread, void *data) {
    if (!open_region) return;
    if (thread != 0) {
        fputs("A second thread ran in a traced region.\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    block *executed = data;
    if (executed->number == UNLISTED) list_block(executed);
    fwrite_unlocked(&executed->number, sizeof executed->number, 1, open_region);
}

static void on_translation(plugin_id self, void *translated) {
    const size_t length = qemu_plugin_tb_n_insns(translated);
    block *copy = calloc(1, sizeof *copy + length * sizeof *copy->instructions);
    copy->address = qemu_plugin_tb_vaddr(translated);
    copy->number = UNLISTED;
    copy->length = length;
    for (size_t i = 0; i < length; i++) {
        const void *instruction = qemu_plugin_tb_get_insn(translated, i);
        memcpy(&copy->instructions[i], qemu_plugin_insn_data(instruction), qemu_plugin_insn_size(instruction));
    }
    const void *host_address = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(translated, 0));
    if (host_address) guest_to_host = (uintptr_t)host_address - copy->address;
    qemu_plugin_register_vcpu_tb_exec_cb(translated, on_execution, 0, copy);
}

static void begin_region(void) {
    char name[32];
    snprintf(name, sizeof name, "%d.run", regions_begun++);
    open_region = create(name);
}

static void end_region(void) {
    fclose(open_region);
    open_region = NULL;
    fflush(block_list);
}

// A marker is a call of access() with a path that does not exist.
static void on_system_call(plugin_id self, unsigned thread, int64_t number, uint64_t first, uint64_t second) {
    if (number != (is_aarch64 ? AARCH64_FACCESSAT : ARM32_ACCESS)) return;
    const uint64_t guest_path = is_aarch64 ? second : (uint32_t)first;
    const char *path = (const char *)(guest_path + guest_to_host);
    if (strcmp(path, "/arm-cost/begin") == 0) begin_region();
    if (strcmp(path, "/arm-cost/end") == 0) end_region();
}

int qemu_plugin_install(plugin_id self, const qemu_info *info, int argc, char **argv) {
    is_aarch64 = strcmp(info->target_name, "aarch64") == 0;
    block_list = create("blocks.txt");
    qemu_plugin_register_vcpu_tb_trans_cb(self, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(self, on_system_call);
    return 0;
}
