#include "os/elf.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

enum {
    MOST_ENTRIES = 512,
    LONGEST_NAME = 255
};

static bool read_at(int fd, void *into, size_t size, uint64_t offset)
{
    return offset <= INT64_MAX && pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int fd, const Elf64_Ehdr *file, size_t number, Elf64_Shdr *section)
{
    return number < file->e_shnum &&
           read_at(fd, section, sizeof *section, file->e_shoff + number * sizeof *section);
}

static void add_needed(int fd, const Elf64_Shdr *dynamic, const Elf64_Shdr *texts,
                       struct strvec *names)
{
    Elf64_Dyn entry;

    for (size_t i = 0; i < MIN(dynamic->sh_size / sizeof entry, MOST_ENTRIES) &&
                       read_at(fd, &entry, sizeof entry, dynamic->sh_offset + i * sizeof entry);
         i++) {
        char name[LONGEST_NAME + 1] = "";
        uint64_t at = entry.d_un.d_val;
        if (entry.d_tag == DT_NEEDED && at < texts->sh_size &&
            read_at(fd, name, MIN(texts->sh_size - at, LONGEST_NAME), texts->sh_offset + at))
            strvec_add(names, name);
    }
}

void elf_needed_libraries(const char *path, struct strvec *names)
{
    AUTO_CLOSE fd = file_open(path, O_RDONLY | O_NONBLOCK, 0);
    Elf64_Ehdr file;
    Elf64_Shdr section;
    Elf64_Shdr texts;

    if (fd < 0 || !read_at(fd, &file, sizeof file, 0) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    for (size_t i = 0; i < MOST_ENTRIES && read_section(fd, &file, i, &section); i++) {
        if (section.sh_type == SHT_DYNAMIC && read_section(fd, &file, section.sh_link, &texts)) {
            add_needed(fd, &section, &texts, names);
            return;
        }
    }
}
