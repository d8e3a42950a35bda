"""Write the README's generated parts anew. `effdepth verify --profile cpu` checks them."""

from effdepth.publish import readme

if __name__ == "__main__":
    readme.PATH.write_text(readme.filled(readme.PATH.read_text(encoding="utf-8")), encoding="utf-8")
