from rulenet.runtime.compiled import Compiled
from rulenet.runtime.decider import Decider


class Core:
    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        self.decider = Decider(compiled)
