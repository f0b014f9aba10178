/*
 * Ranks add up their numbers. With "train" they go on until they are warned, and with "abort" the
 * last one gives up. It declares the little that it uses, so that only the libraries are needed.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OPEN_MPI
typedef void *handle;
extern char ompi_mpi_comm_world[], ompi_mpi_int[], ompi_mpi_op_sum[];
static const handle world = ompi_mpi_comm_world, integer = ompi_mpi_int, sum = ompi_mpi_op_sum;
#else
typedef int handle;
static const handle world = 0x44000000, integer = 0x4c000405, sum = 0x58000003;
#endif

int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(handle group, int *rank);
int MPI_Comm_size(handle group, int *size);
int MPI_Allreduce(const void *own, void *all, int count, handle type, handle how, handle group);
int MPI_Abort(handle group, int status);
int MPI_Finalize(void);

static volatile sig_atomic_t warned;

static void on_warning(int number)
{
    warned = number;
}

static int total_of(int own)
{
    int total;

    MPI_Allreduce(&own, &total, 1, integer, sum, world);
    return total;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    const char *attempt = getenv("STINT_ATTEMPT");
    int trains = !strcmp(mode, "train") && attempt && !strcmp(attempt, "1");
    int rank;
    int size;

    signal(SIGUSR1, on_warning);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    printf("rank %d of %d, sum %d\n", rank, size, total_of(rank));
    fflush(stdout);
    if (!strcmp(mode, "abort") && rank == size - 1)
        MPI_Abort(world, 7);
    while (!strcmp(mode, "abort") || (trains && total_of(warned != 0) < size))
        usleep(100000);
#ifdef OPEN_MPI
    MPI_Finalize();
#else
    /* Over TCP, MPICH 4.0 now and then hangs in MPI_Finalize. This lets the last sum arrive. */
    sleep(1);
#endif
    return trains ? 75 : 0;
}
