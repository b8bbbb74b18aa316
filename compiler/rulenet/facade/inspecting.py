from rulenet.facade.core import Core


class Inspecting(Core):
    pass
