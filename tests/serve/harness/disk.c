// A file layer for LD_PRELOAD. It notes in the folder $DISK_LEDGER what each sync has made durable:
//   size-INODE    a symlink whose target is the file's synced length
//   names-INODE   a symlink whose target lists a folder's synced entries, a line of "INODE NAME" each
//   data-INODE    a hard link, which keeps the content of a file that is later removed
// While the ledger has a file `full`, writes run out of space. While it has `broken`, syncs fail.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): the C library asks for this name.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST = 4000, SYNC_MICROSECONDS = 500, SMALLEST_PARTIAL_WRITE = 16 };

static const char *entry(char *path, const char *kind, unsigned long number) {
    snprintf(path, LONGEST, number ? "%s/%s-%lu" : "%s/%s", getenv("DISK_LEDGER"), kind, number);
    return path;
}

static int is_set(const char *flag) {
    char path[LONGEST];
    return access(entry(path, flag, 0), F_OK) == 0;
}

static void publish(const char *kind, unsigned long inode, const char *text) {
    char draft[LONGEST], path[LONGEST];
    if (symlink(text, entry(draft, "draft", (unsigned long)gettid())) == 0) rename(draft, entry(path, kind, inode));
}

static void keep(int folder, const char *name, unsigned long inode) {
    char path[LONGEST];
    linkat(folder, name, AT_FDCWD, entry(path, "data", inode), AT_SYMLINK_FOLLOW);
}

static void list(int folder, char *text) {
    DIR *entries = fdopendir(openat(folder, ".", O_RDONLY));
    int length = snprintf(text, LONGEST, "\n");
    for (struct dirent *found; (found = readdir(entries)) && length < LONGEST;) {
        if (found->d_name[0] == '.') continue;
        keep(folder, found->d_name, found->d_ino);
        length += snprintf(text + length, (size_t)(LONGEST - length), "%lu %s\n", found->d_ino, found->d_name);
    }
    closedir(entries);
}

int fsync(int descriptor) {
    char text[LONGEST];
    struct stat file;
    if (is_set("broken")) return errno = EIO, -1;
    if (fstat(descriptor, &file) != 0) return -1;
    if (S_ISDIR(file.st_mode)) {
        list(descriptor, text);
    } else {
        snprintf(text, LONGEST, "/proc/self/fd/%d", descriptor);
        keep(AT_FDCWD, text, file.st_ino);
        snprintf(text, LONGEST, "%ld", file.st_size);
    }
    usleep(SYNC_MICROSECONDS);
    publish(S_ISDIR(file.st_mode) ? "names" : "size", file.st_ino, text);
    return 0;
}

int fdatasync(int descriptor) { return fsync(descriptor); }

// A full disk takes part of a write, and then no more. The log is spared.
static int shorten(int descriptor, size_t *count) {
    struct stat file;
    if (descriptor <= STDERR_FILENO || fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return 1;
    if (!is_set("full")) return 1;
    *count /= 2;
    return errno = ENOSPC, *count >= SMALLEST_PARTIAL_WRITE;
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
    return shorten(descriptor, &count) ? syscall(SYS_write, descriptor, bytes, count) : -1;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
    return shorten(descriptor, &count) ? syscall(SYS_pwrite64, descriptor, bytes, count, offset) : -1;
}
