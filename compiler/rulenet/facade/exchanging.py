from rulenet.facade.core import Core


class Exchanging(Core):
    pass
