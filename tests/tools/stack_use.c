/*
 * Usage: stack_use OBJECT [MOST_BYTES]
 *
 * Prints the stack that the longest call chain of each program in a BPF object takes, and exits
 * with 1 if one takes more than MOST_BYTES. It counts as Linux 6.1 does, which is the strictest:
 * each frame is rounded up to 32 bytes, and even an empty one takes that much.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#define FRAME_UNIT 32
#define MOST_FRAMES 8 /* The kernel refuses a longer chain. */
#define EXIT_BAD_INPUT 2

struct object {
	const char *bytes, *names;
	const Elf64_Shdr *sections, *section_names;
	const Elf64_Sym *symbols;
	size_t section_count, symbol_count;
};

struct chain {
	int bytes, length;
	const Elf64_Sym *functions[MOST_FRAMES];
};

static const void *contents(const struct object *object, const Elf64_Shdr *section)
{
	return object->bytes + section->sh_offset;
}

static struct object read_object(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		err(EXIT_BAD_INPUT, "cannot open %s", path);

	const Elf64_Ehdr *header = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (header == MAP_FAILED || header->e_machine != EM_BPF)
		errx(EXIT_BAD_INPUT, "%s is not a BPF object", path);

	struct object object = {.bytes = (const char *)header, .section_count = header->e_shnum};

	object.sections = (const void *)(object.bytes + header->e_shoff);
	object.section_names = &object.sections[header->e_shstrndx];
	for (size_t i = 0; i < object.section_count; i++) {
		if (object.sections[i].sh_type != SHT_SYMTAB)
			continue;
		object.symbols = contents(&object, &object.sections[i]);
		object.symbol_count = object.sections[i].sh_size / sizeof(Elf64_Sym);
		object.names = contents(&object, &object.sections[object.sections[i].sh_link]);
	}
	return object;
}

static const struct bpf_insn *code_of(const struct object *object, const Elf64_Sym *function)
{
	return (const struct bpf_insn *)contents(object, &object->sections[function->st_shndx]) +
	       function->st_value / sizeof(struct bpf_insn);
}

/* How far below the frame pointer an instruction reaches. To take a variable's address, clang
 * copies the frame pointer and adds the offset in the next instruction. */
static int reach(const struct bpf_insn *insn)
{
	int class = BPF_CLASS(insn->code);

	if (class == BPF_LDX && insn->src_reg == BPF_REG_10)
		return -insn->off;
	if ((class == BPF_ST || class == BPF_STX) && insn->dst_reg == BPF_REG_10)
		return -insn->off;
	if (insn->code != (BPF_ALU64 | BPF_MOV | BPF_X) || insn->src_reg != BPF_REG_10)
		return 0;
	if (insn[1].code != (BPF_ALU64 | BPF_ADD) || insn[1].dst_reg != insn->dst_reg)
		errx(EXIT_BAD_INPUT, "cannot follow a copy of the frame pointer");
	return -insn[1].imm;
}

static int frame_bytes(const struct object *object, const Elf64_Sym *function)
{
	const struct bpf_insn *code = code_of(object, function);
	int deepest = 1;

	for (size_t i = 0; i < function->st_size / sizeof(*code); i++)
		deepest = MAX(deepest, reach(&code[i]));
	return roundup(deepest, FRAME_UNIT);
}

static const Elf64_Sym *relocated_to(const struct object *object, size_t section, size_t offset)
{
	for (size_t i = 0; i < object->section_count; i++) {
		const Elf64_Shdr *table = &object->sections[i];
		const Elf64_Rel *entries = contents(object, table);

		if (table->sh_type != SHT_REL || table->sh_info != section)
			continue;
		for (size_t j = 0; j < table->sh_size / sizeof(*entries); j++)
			if (entries[j].r_offset == offset)
				return &object->symbols[ELF64_R_SYM(entries[j].r_info)];
	}
	return NULL;
}

static const Elf64_Sym *function_at(const struct object *object, size_t section, size_t offset)
{
	for (size_t i = 0; i < object->symbol_count; i++) {
		const Elf64_Sym *symbol = &object->symbols[i];

		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx == section &&
		    symbol->st_value == offset)
			return symbol;
	}
	return NULL;
}

/* The function that an instruction calls or takes as a callback, or NULL. */
static const Elf64_Sym *callee(const struct object *object, const Elf64_Sym *caller, size_t index)
{
	const struct bpf_insn *insn = &code_of(object, caller)[index];
	bool is_call = insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL;

	if (!is_call && insn->code != (BPF_LD | BPF_IMM | BPF_DW))
		return NULL;

	size_t offset = caller->st_value + index * sizeof(*insn);
	size_t distance = is_call ? (size_t)(insn->imm + 1) * sizeof(*insn) : (size_t)insn->imm;
	const Elf64_Sym *base = relocated_to(object, caller->st_shndx, offset);

	if (base)
		return function_at(object, base->st_shndx, base->st_value + distance);
	return is_call ? function_at(object, caller->st_shndx, offset + distance) : NULL;
}

/* Extends a chain by this function, and then by the deepest of its calls. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_FRAMES bounds it.
static struct chain extend(const struct object *object, struct chain chain,
			   const Elf64_Sym *function)
{
	if (chain.length == MOST_FRAMES)
		errx(EXIT_FAILURE, "%s is more than %d calls deep",
		     object->names + function->st_name, MOST_FRAMES);
	chain.functions[chain.length++] = function;
	chain.bytes += frame_bytes(object, function);

	struct chain longest = chain;

	for (size_t i = 0; i < function->st_size / sizeof(struct bpf_insn); i++) {
		const Elf64_Sym *next = callee(object, function, i);
		struct chain longer = next ? extend(object, chain, next) : chain;

		if (longer.bytes > longest.bytes)
			longest = longer;
	}
	return longest;
}

/* Functions that are only called lie in .text, and each program in a section of its hook's name. */
static bool is_program(const struct object *object, const Elf64_Sym *symbol)
{
	const char *names = contents(object, object->section_names);

	return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	       strcmp(names + object->sections[symbol->st_shndx].sh_name, ".text") != 0;
}

static void print_chain(const struct object *object, const struct chain *chain)
{
	printf("stack: %3d bytes", chain->bytes);
	for (int i = 0; i < chain->length; i++)
		printf(" %c %s %d", i ? '+' : '=', object->names + chain->functions[i]->st_name,
		       frame_bytes(object, chain->functions[i]));
	putchar('\n');
}

int main(int argc, char **argv)
{
	if (argc != 2 && argc != 3)
		errx(EXIT_BAD_INPUT, "usage: stack_use OBJECT [MOST_BYTES]");

	struct object object = read_object(argv[1]);
	int deepest = 0;

	for (size_t i = 0; i < object.symbol_count; i++) {
		if (!is_program(&object, &object.symbols[i]))
			continue;

		struct chain chain = extend(&object, (struct chain){0}, &object.symbols[i]);

		print_chain(&object, &chain);
		deepest = MAX(deepest, chain.bytes);
	}
	fflush(stdout);
	if (argc == 3 && deepest > strtol(argv[2], NULL, 10))
		errx(EXIT_FAILURE, "%s takes %d bytes of stack, and may take %s", argv[1], deepest,
		     argv[2]);
	return 0;
}
