"""Steps of an n-body simulation, written with dataclasses. The same methods run in Python and in the kernels."""

import math
import random
from dataclasses import dataclass

import cudapy as cp
from cudapy import float32

SOFTENING = 0.01


@dataclass
class Vector:
    x: float32
    y: float32
    z: float32

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def length_squared(self):
        return self.x * self.x + self.y * self.y + self.z * self.z


@dataclass
class Body:
    position: Vector
    velocity: Vector
    mass: float32


def acceleration(position, bodies):
    total = Vector(0, 0, 0)
    for other in bodies:
        offset = other.position - position
        squared = offset.length_squared() + SOFTENING
        total += offset * (other.mass / (squared * math.sqrt(squared)))
    return total


# Two launches, since no body may move while another thread still reads its position.
@cp.kernel
def kick(bodies, dt):
    body = bodies[cp.idx]
    body.velocity += acceleration(body.position, bodies) * dt


@cp.kernel
def drift(bodies, dt):
    body = bodies[cp.idx]
    body.position += body.velocity * dt


def random_body(mass):
    return Body(Vector(*(random.gauss(0, 1) for _ in range(3))), Vector(0, 0, 0), mass)


def velocities(bodies):
    """On the host, an array of dataclasses is a NumPy array of records."""
    return [Vector(*record) for record in bodies.numpy()["velocity"].tolist()]


def main():
    n, dt = 1024, 0.01
    random.seed(0)
    start = [random_body(1 / n) for _ in range(n)]
    bodies = cp.CudaArray(start)

    kick(n)(bodies, dt)
    expected = acceleration(start[0].position, start) * dt
    assert (velocities(bodies)[0] - expected).length_squared() < 1e-8 * expected.length_squared()

    for _ in range(10):
        drift(n)(bodies, dt)
        kick(n)(bodies, dt)

    momentum = sum(velocities(bodies), Vector(0, 0, 0)) * (1 / n)
    assert momentum.length_squared() < 1e-12
    print(
        f"{n} bodies, 10 steps on {bodies.device}: total momentum {math.sqrt(momentum.length_squared()):.1e}"
    )


if __name__ == "__main__":
    main()
