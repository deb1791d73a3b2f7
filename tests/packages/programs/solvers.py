"""Poisson's equation on a grid, by hypre's multigrid and by MUMPS, which is in Fortran."""
from petsc4py import PETSc

side = 40
matrix = PETSc.Mat().createAIJ(side * side, nnz=(5, 4))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, side)
    matrix[row, row] = 4
    for other_x, other_y in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
        if 0 <= other_x < side and 0 <= other_y < side:
            matrix[row, other_y * side + other_x] = -1
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)

for method, preconditioner in (("cg", "hypre"), ("preonly", "lu")):
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-12)
    solver.getPC().setType(preconditioner)
    if preconditioner == "lu":
        solver.getPC().setFactorSolverType("mumps")
    solver.solve(load, solution)
    assert (matrix * solution - load).norm() < 1e-8
    PETSc.Sys.Print(preconditioner, solver.getIterationNumber(), f"{solution.norm():.6f}")
PETSc.Sys.Print("checked")
