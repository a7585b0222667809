/* Opens argv[1] with a raw system call and argv[2] through io_uring. Built static, so no loader can be hooked. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 3 || syscall(SYS_openat, AT_FDCWD, argv[1], O_RDONLY) < 0) return 1;

    struct io_uring_params p = {0};
    int ring = syscall(SYS_io_uring_setup, 1, &p);
    if (ring < 0) return 2;
    int both = PROT_READ | PROT_WRITE;
    char *queues = mmap(0, 4096, both, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(0, sizeof *entry, both, MAP_SHARED, ring, IORING_OFF_SQES);
    /* IOSQE_ASYNC has one of the kernel's own threads do the open. */
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_OPENAT, .flags = IOSQE_ASYNC, .fd = AT_FDCWD, .addr = (unsigned long)argv[2]};
    __atomic_store_n((unsigned *)(queues + p.sq_off.tail), 1, __ATOMIC_RELEASE);
    if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) != 1) return 3;
    return ((struct io_uring_cqe *)(queues + p.cq_off.cqes))->res < 0 ? 4 : 0;
}
