from rulenet.facade.core import Core
from rulenet.files import PathLike


class Exchanging(Core):
    def export(self, path: PathLike) -> None:
        """Write ONNX (.onnx), Verilog (.v), GraphML (.graphml) or rule text (.rules)."""
        from rulenet.exporters import export

        export(self.compiled, path)
