from rulenet.facade.core import Core


class Learning(Core):
    pass
