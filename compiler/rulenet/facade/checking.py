from rulenet.facade.core import Core


class Checking(Core):
    pass
